import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { open } from '../dist/index.js';
import { TestClock } from '../dist/testing.js';
import { countsOf } from './support/helpers.js';

async function inMemory(options) {
  const waybill = await open(':memory:', options);
  onTestFinished(() => waybill.close());
  return waybill.queue('jobs');
}

test(':memory: is a fresh database each time, and makes no file', async () => {
  const before = readdirSync('.');
  const [first, second] = [await inMemory(), await inMemory({ thread: false })];
  await first.add(1);
  expect([await countsOf(first), await countsOf(second), readdirSync('.')]).toEqual([{ waiting: 1 }, {}, before]);
});

test('in memory, what falls due has run when advance resolves', async () => {
  const clock = new TestClock(new Date('2030-01-01T00:00Z'));
  const queue = await inMemory({ clock });
  const seen = [];
  queue.work(({ data, attempt }) => {
    seen.push(`${data} ${attempt}`);
    if (data === 'flaky' && attempt === 1) throw new Error('once');
  });
  await queue.schedule('noon', { cron: '0 12 * * *', data: 'tick' });
  await queue.add('flaky', { delay: '4h' });

  const after = (duration) => clock.advance(duration).then(() => seen.splice(0));
  expect([await after('3h'), await after('1h'), await after('1m')]).toEqual([[], ['flaky 1'], ['flaky 2']]);
  expect([await after('8h'), await after('1d')]).toEqual([['tick 1'], ['tick 1']]);
});
