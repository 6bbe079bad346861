import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { ManualClock } from '../support/clock.js';
import { countsOf, failure, jobsOf, never, range, untilState } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

onEachTarget((newPlace) => {
  test('a batch starts when it is full, or when it has waited, and its timeouts start with it', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock, lease: '1d' });
    await queue.configure({ timeout: '1s', attempts: 1 });
    const sizes = [];
    queue.workBatch((jobs) => sizes.push(jobs.length) && jobs.map(({ data }) => data * 2), { size: 10, wait: '20s' });
    const ids = [];
    for (const n of range(23)) ids.push(await queue.add(n));
    await expect.poll(() => countsOf(queue)).toEqual({ done: 20, running: 3 });
    await clock.advance('19s');
    expect(sizes).toEqual([10, 10]);

    await clock.tickUntil(() => sizes.length === 3);
    expect(await Promise.all(ids.map((id) => queue.waitForResult(id)))).toEqual(range(23).map((n) => n * 2));
  });

  test('single jobs of a batch fail or snooze alone, and a throw fails the rest', async () => {
    const queue = await newPlace().queue();
    await queue.configure({ backoff: { delay: '1h' } });
    const ids = await queue.addMany(jobsOf(range(7)));
    const handler = (jobs) => {
      jobs[0].fail(new PermanentError('alone'));
      jobs[2].snooze('1h');
      if (jobs[0].data > 0) throw new Error('all');
      jobs[1].fail(new Error('again'));
    };
    queue.workBatch(handler, { size: 4 });
    await expect.poll(() => countsOf(queue)).toEqual({ dead: 2, delayed: 4, done: 1 });
    const errors = await Promise.all(ids.map(async (id) => (await queue.get(id)).error?.message));
    expect(errors).toEqual(['alone', 'again', undefined, undefined, 'alone', 'all', undefined]);
  });

  test('no more batches run at once than its concurrency, and none is over its size', async () => {
    const queue = await newPlace().queue();
    let [running, most, largest] = [0, 0, 0];
    const handler = async (jobs) => {
      [most, largest] = [Math.max(most, ++running), Math.max(largest, jobs.length)];
      await sleep(20);
      running--;
    };
    queue.workBatch(handler, { size: 8, concurrency: 2, wait: '200ms' });
    for (const n of range(20)) await queue.add(n);
    await queue.addMany(jobsOf(range(100)));
    await queue.drained();
    expect([most, largest]).toEqual([2, 8]);
  });

  test('a batch that hangs past its timeout makes way for the next', async () => {
    const queue = await newPlace().queue();
    const [hung, next] = await queue.addMany([{ data: 0, timeout: 50, attempts: 1 }, { data: 1 }]);
    queue.workBatch(([job]) => (job.data ? ['ran'] : never()), { size: 1 });
    expect([await queue.waitForResult(next), (await queue.get(hung)).error.code]).toEqual(['ran', 'JOB_TIMEOUT']);
  });

  test('closing gives back the jobs that are still being gathered', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    const worker = queue.workBatch(never, { wait: '1h' });
    await untilState(queue, id, 'running');
    await worker.close({ grace: '1h' });
    expect(await queue.get(id)).toMatchObject({ state: 'waiting', attempt: 0 });
    expect(() => queue.workBatch(never, { size: 5000, concurrency: 3 })).toThrow(failure('INVALID_ARGUMENT'));
  });

  test('a batch that a limit keeps from filling does not wait, and a long one leads to no overshoot', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock, lease: '1d' });
    await queue.configure({ rateLimit: { max: 5, per: '1s' } });
    await queue.addMany(jobsOf(range(20)));
    const [sizes, finish] = [[], Promise.withResolvers()];
    queue.workBatch((jobs) => sizes.push(jobs.length) && finish.promise, { wait: '1h' });
    await expect.poll(() => sizes).toEqual([5]);

    const finishAt = clock.now() + 10_000;
    await clock.tickUntil(() => clock.now() >= finishAt);
    finish.resolve();
    await clock.tickUntil(() => sizes.length === 4);
    expect(sizes).toEqual([5, 5, 5, 5]);
  });

  test('results that do not match the jobs end them, and go to none', async () => {
    const queue = await newPlace().queue();
    const [id] = await queue.addMany(jobsOf([1, 2]));
    queue.workBatch(() => ['one']);
    await expect(queue.waitForResult(id)).rejects.toEqual(failure('JOB_DEAD', /1 results for 2 jobs/));
  });
});
