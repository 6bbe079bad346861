import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { ManualClock } from '../support/clock.js';
import { countsOf, failure, jobsOf, never, range, untilState } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

const day = 86_400_000;

function dieOnOdd(job) {
  if (job.data % 2 === 1) throw new PermanentError('odd');
}

onEachTarget((newPlace) => {
  test('cancel, retry and purge act on one job, and say whether they did', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1, { delay: '1h' });

    expect([await queue.retry(id), await queue.retry(id)]).toEqual([true, false]);
    expect(await countsOf(queue)).toEqual({ waiting: 1 });
    expect([await queue.cancel(id), await queue.cancel(id.toUpperCase())]).toEqual([true, false]);
    await expect(queue.waitForResult(id)).rejects.toEqual(failure('JOB_CANCELLED'));
    expect(await queue.purge(id)).toBe(true);
    expect(await countsOf(queue)).toEqual({});
  });

  test('an unknown id is undefined to get, and an error to the rest', async () => {
    const queue = await newPlace().queue();
    for (const id of [randomUUID(), 'nonsense']) {
      expect(await queue.get(id)).toBeUndefined();
      for (const call of ['cancel', 'retry', 'purge', 'waitForResult']) {
        await expect(queue[call](id)).rejects.toEqual(failure('NOT_FOUND'));
      }
    }
  });

  test('a running job is not purged', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    queue.work(never);
    await untilState(queue, id, 'running');
    expect(await queue.purge(id)).toBe(false);
    expect(await Array.fromAsync(queue.list({ state: 'running' }))).toMatchObject([{ id }]);
  });

  test('they act on a whole state, over many batches, and end even if the jobs die again', async () => {
    const queue = await newPlace().queue();
    const ids = await queue.addMany(jobsOf(range(5000)));
    const worker = queue.work(dieOnOdd, { concurrency: 50 });
    await queue.drained();

    expect(await queue.retry({ state: 'dead' })).toBe(2500);
    await queue.drained();
    await worker.close();
    const dead = await Array.fromAsync(queue.list({ state: 'dead' }));
    expect(dead.filter(({ attempt, errors }) => attempt === 1 && errors.length === 2).length).toBe(2500);

    await queue.addMany(jobsOf(range(1200)));
    expect(await queue.cancel({ state: 'waiting' })).toBe(1200);
    expect(await queue.purge({ state: 'done' })).toBe(2500);
    expect(await countsOf(queue)).toEqual({ dead: 2500, cancelled: 1200 });
    expect(await queue.get(ids[0])).toBeUndefined();
  });

  test('purging leaves nothing behind', async () => {
    const place = newPlace();
    const queue = await place.queue();
    await queue.add('x'.repeat(5000), { backoff: { delay: 0 } });
    queue.work((job) => (job.attempt === 1 ? Promise.reject(new Error('once')) : new Uint8Array(9)));
    await queue.drained();

    const sql = await place.connect();
    const rows = () => sql('select job_id from job_values union all select job_id from job_failures');
    expect(await rows()).toHaveLength(3);
    await queue.purge({ state: 'done' });
    expect(await rows()).toEqual([]);
  });

  test('list pages through large jobs and delayed ones in order', async () => {
    const queue = await newPlace().queue();
    await queue.addMany(range(7).map((n) => ({ data: [n, 'x'.repeat(1_500_000)], priority: n })));
    await queue.addMany(range(600).map((n) => ({ data: [n], delay: day - n })));

    const order = async (state) => (await Array.fromAsync(queue.list({ state }))).map(({ data }) => data[0]);
    expect(await order('waiting')).toEqual(range(7).reverse());
    expect(await order('delayed')).toEqual(range(600).reverse());
  });

  test('while idle, done jobs go after a day and cancelled ones after a week, and dead ones stay', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    await queue.cancel(await queue.add(0));
    await queue.addMany(jobsOf(range(3000)));
    const worker = queue.work(dieOnOdd, { concurrency: 50 });
    await queue.drained();
    await worker.close();

    clock.advance(day - 60_000);
    await clock.tickUntil(async () => (await queue.counts()).done < 1500);
    expect(clock.now()).toBeGreaterThanOrEqual(new ManualClock().now() + day);
    await clock.tickUntil(async () => (await queue.counts()).done === 0);
    expect(await countsOf(queue)).toEqual({ cancelled: 1, dead: 1500 });

    clock.advance(6 * day);
    await clock.tickUntil(async () => (await queue.counts()).cancelled === 0);
    expect(await countsOf(queue)).toEqual({ dead: 1500 });

    await queue.configure({ keep: { dead: '3d' } });
    await clock.tickUntil(async () => (await queue.counts()).dead === 0);
    expect(await Array.fromAsync(queue.list())).toEqual([]);
  });

  test('a wait ends with its timeout or signal, and the job goes on', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    const controller = new AbortController();
    const waiting = queue.waitForResult(id, { signal: controller.signal });
    controller.abort(new Error('enough'));

    await expect(waiting).rejects.toEqual(failure('ABORTED', /enough/));
    await expect(queue.drained({ signal: controller.signal })).rejects.toEqual(failure('ABORTED'));
    await expect(queue.drained({ timeout: 20 })).rejects.toEqual(failure('TIMEOUT'));
    expect(await countsOf(queue)).toEqual({ waiting: 1 });
  });

  test('thousands of calls can wait for results from another client', async () => {
    const place = newPlace();
    const [queue, other] = [await place.queue(), await place.queue()];
    const ids = await queue.addMany(jobsOf(range(3000)));
    const results = Promise.all(ids.map((id) => queue.waitForResult(id)));
    other.work((job) => job.data * 2, { concurrency: 10 });
    expect(await results).toEqual(range(3000).map((n) => n * 2));
  });
});
