import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { untilState } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { onEachDatabase } from '../support/targets.js';

const lease = 2000;

/** Starts a worker that holds one job until it is sent SIGUSR2, and a rival that would take it. */
async function holderAndRival(place) {
  const queue = await place.queue({ lease });
  const id = await queue.add(1);
  const script = ({ queue, say }) =>
    queue.work(() => {
      say('started');
      return new Promise((resolve) => process.on('SIGUSR2', () => resolve('holder')));
    });
  const holder = startActor(place, script, { options: { lease } });
  await holder.until('started');
  return { queue, id, holder };
}

onEachDatabase((newPlace) => {
  async function resultAfterBlocking(blockMs, options) {
    const place = newPlace();
    const queue = await place.queue({ lease });
    const id = await queue.add(blockMs);
    const script = ({ queue, say, block }) =>
      queue.work((job) => {
        say('started');
        block(job.data);
        return 'blocker';
      });
    await startActor(place, script, { options: { lease, ...options } }).until('started');
    queue.work(() => 'rival');
    return queue.waitForResult(id);
  }

  test('a handler that blocks the event loop for over twice the lease keeps its job', async () => {
    expect(await resultAfterBlocking(2.5 * lease)).toBe('blocker');
  });

  test('a process that stays blocked past maxBlocked loses its job', async () => {
    expect(await resultAfterBlocking(50_000, { maxBlocked: 1000 })).toBe('rival');
  });

  test("a paused worker that wakes can't complete, fail or touch its lost jobs, and rejoins", async () => {
    const place = newPlace();
    const queue = await place.queue({ lease });
    const ids = await queue.addMany(['complete', 'fail', 'touch'].map((data) => ({ data, attempts: 1 })));
    const script = ({ queue, say }) => {
      const woken = new Promise((resolve) => process.on('SIGCONT', resolve));
      const handler = async (job) => {
        if (job.data === 'fresh') return 'rejoined';
        say('started');
        await woken;
        if (job.data === 'touch') await job.progress('stale').catch((error) => say('refused', error.code));
        if (job.data === 'fail') throw new Error('stale');
        return 'stale';
      };
      queue.work(handler, { concurrency: 3 });
    };
    const sleeper = startActor(place, script, { options: { lease } });
    await sleeper.until('started', 3);
    // Not in the middle of a write, which has its own test.
    const resume = await place.stall();
    sleeper.kill('SIGSTOP');
    await resume();

    const finish = Promise.withResolvers();
    let taken = 0;
    const rival = queue.work(() => ++taken && finish.promise, { concurrency: 3 });
    await expect.poll(() => taken).toBe(3);
    sleeper.kill('SIGCONT');

    expect(await sleeper.until('refused')).toBe('LEASE_LOST');
    expect(await queue.waitForResult(await queue.add('fresh'))).toBe('rejoined');
    expect(sleeper.said('error')).toContain('LEASE_LOST');
    for (const id of ids)
      expect(await queue.get(id)).toMatchObject({ state: 'running', progress: undefined, errors: [] });
    finish.resolve('rival');
    await rival.close();
    for (const id of ids) expect(await queue.waitForResult(id)).toBe('rival');
  });

  test('a database stall of two leases evicts nobody', async () => {
    const place = newPlace();
    const { queue, id, holder } = await holderAndRival(place);
    queue.work(() => 'rival');

    const resume = await place.stall();
    await sleep(2 * lease);
    await resume();
    await sleep(lease);
    holder.kill('SIGUSR2');
    expect(await queue.waitForResult(id)).toBe('holder');
  });

  test('a database stall does not hold up close', async () => {
    const place = newPlace();
    const waybill = await place.open({ busyTimeout: '10m', lease: 500 });
    const queue = waybill.queue('jobs');
    queue.work(() => {});
    await queue.waitForResult(await queue.add(1));
    await place.stall();
    await sleep(300);
    await expect(waybill.close({ grace: 0 })).resolves.toBeUndefined();
  });

  test('a sleep of the whole machine evicts nobody, even if the rival wakes first', async () => {
    const place = newPlace();
    const { queue, id, holder } = await holderAndRival(place);
    const script = async ({ queue, say }) => {
      queue.work(() => 'rival');
      say('ready');
    };
    const rival = startActor(place, script, { options: { lease } });
    await rival.until('ready');

    // This process would stay awake, so it takes no part until the others are back.
    const resume = await place.stall();
    for (const actor of [holder, rival]) actor.kill('SIGSTOP');
    await sleep(2 * lease);
    await resume();
    rival.kill('SIGCONT');
    await sleep(lease / 8);
    holder.kill('SIGCONT');

    await sleep(lease);
    await untilState(queue, id, 'running');
    holder.kill('SIGUSR2');
    expect(await queue.waitForResult(id)).toBe('holder');
  });
});
