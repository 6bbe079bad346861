import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { open } from '../../dist/index.js';
import { ManualClock } from '../support/clock.js';
import { assertProperty, attempt } from '../support/properties.js';

async function withQueue(use) {
  const clock = new ManualClock();
  const waybill = await open(':memory:', { clock });
  await use(waybill.queue('jobs'), clock).finally(() => waybill.close());
}

test('a time as text means the same instant in any zone, and is refused without one', () =>
  withQueue(async (queue, clock) => {
    const time = fc.integer({ min: clock.now(), max: Date.UTC(9000, 0) });
    await assertProperty(
      fc.property(time, fc.integer({ min: -12, max: 14 }), async (ms, hours) => {
        const local = new Date(ms + hours * 36e5).toISOString().slice(0, -1);
        const runAt = `${local}${hours < 0 ? '-' : '+'}${String(Math.abs(hours)).padStart(2, '0')}:00`;
        expect((await queue.get(await queue.add(1, { runAt }))).runAt).toEqual(new Date(ms));
        expect((await attempt(() => queue.add(1, { runAt: local }))).error?.code).toBe('INVALID_ARGUMENT');
      }),
      50,
    );
  }));

test('any cron expression has a tick to come, or is refused at once', () =>
  withQueue(async (queue, clock) => {
    const odd = fc.constantFrom(...'0 2 30 31 60 */0 */7 5-1 1,2 L 5#5 15W MON FEB ? - 1e1 2:30'.split(' '));
    const cron = fc.array(fc.oneof(fc.constantFrom('*', '1'), odd), { minLength: 5, maxLength: 6 });
    await assertProperty(
      fc.property(cron, async (fields) => {
        const { error } = await attempt(() => queue.schedule('tick', { cron: fields.join(' ') }));
        if (error) expect(error.code).toBe('INVALID_ARGUMENT');
        else expect(Number((await queue.schedules())[0].nextAt)).toBeGreaterThan(clock.now());
      }),
    );
  }));
