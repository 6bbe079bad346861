import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { countsOf, failure, jobsOf, never, range, untilState } from '../support/helpers.js';
import { onEachTarget, SqlitePlace } from '../support/targets.js';

/** The shortest time in which more than `max` of `starts` fell. */
const shortestSpan = (starts, max) => Math.min(...starts.slice(max).map((at, index) => at - starts[index]));

onEachTarget((newPlace) => {
  async function clients(config) {
    const place = newPlace();
    const queues = await Promise.all(range(3).map(() => place.queue()));
    await queues[0].configure(config);
    return { place, queues, queue: queues[0] };
  }

  test.each([1, 5])('a globalConcurrency of %i holds across workers, and is used', async (globalConcurrency) => {
    const { place, queues, queue } = await clients({ globalConcurrency });
    await queue.addMany(jobsOf(range(60)));
    const [seen, filled] = [[], Promise.withResolvers()];
    let [running, most] = [0, 0];
    const handler = async (job) => {
      most = Math.max(most, ++running);
      if (running === globalConcurrency) filled.resolve();
      await filled.promise.then(() => sleep(3));
      running--;
      if (job.data % 10 === 0 && job.attempt === 1) throw new Error('once');
      seen.push(job.data);
    };
    await queue.configure({ backoff: { delay: 30 } });
    for (const each of queues) each.work(handler, { concurrency: 3 });
    await queue.drained();

    expect([most, seen.length, place.errors]).toEqual([globalConcurrency, 60, []]);
    const firstTime = seen.filter((data) => data % 10);
    if (globalConcurrency === 1) expect(firstTime).toEqual(firstTime.toSorted((a, b) => a - b));
  });

  test('a rate limit is never overshot in any window, across workers', async () => {
    const { queues, queue } = await clients({ rateLimit: { max: 10, per: 200 } });
    const starts = [];
    for (const each of queues) each.work(() => void starts.push(performance.now()), { concurrency: 4 });
    // A window that is begun late is the one that a fixed count would overshoot.
    await queue.waitForResult(await queue.add('first'));
    await sleep(150);
    await queue.addMany(jobsOf(range(59)));
    await queue.drained();
    expect([starts.length, shortestSpan(starts, 10) >= 200]).toEqual([60, true]);
  });

  test('a slow rate limit loses nothing to jobs that would be claimed ahead and go back', async () => {
    const queue = await newPlace().queue();
    await queue.configure({ rateLimit: { max: 100, per: '1h' } });
    await queue.addMany(jobsOf(range(110)));
    queue.work(({ data }) => (data === 20 ? sleep(300) : undefined));
    await expect.poll(() => countsOf(queue)).toEqual({ done: 100, waiting: 10 });
  });

  test('a fast rate limit is not overshot by jobs that are claimed ahead', async () => {
    const { queues, queue } = await clients({ rateLimit: { max: 300, per: 300 } });
    const starts = [];
    await queue.addMany(jobsOf(range(1000)));
    for (const each of queues) each.work(() => void starts.push(performance.now()), { concurrency: 8 });
    await queue.drained();
    expect([starts.length, shortestSpan(starts, 300) >= 300]).toEqual([1000, true]);
  });

  test('a rate limit lets its full count go in each window, and can be lifted', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    await queue.configure({ rateLimit: { max: 3, per: '1h' } });
    await queue.addMany(jobsOf(range(10)));
    const work = () => queue.work(() => {}, { concurrency: 8 });
    const worker = work();
    await expect.poll(() => countsOf(queue)).toEqual({ done: 3, waiting: 7 });
    await clock.advance('59m');
    await sleep(100);
    expect(await countsOf(queue)).toEqual({ done: 3, waiting: 7 });
    // A jump of the clock in the middle of a claim would make its jobs late.
    await worker.close();
    await clock.advance('61s');
    work();
    await expect.poll(() => countsOf(queue)).toEqual({ done: 6, waiting: 4 });

    await queue.configure({ rateLimit: null });
    await queue.drained();
  });

  test('under a rate limit a job runs however long its schema takes', async () => {
    const clock = new ManualClock();
    const waybill = await newPlace().open({ clock });
    await waybill.queue('jobs').configure({ rateLimit: { max: 1, per: '1d' } });
    const id = await waybill.queue('jobs').add(1);
    const schema = { '~standard': { validate: (value) => clock.advance('5s').then(() => ({ value })) } };
    waybill.queue('jobs', { schema }).work(() => 'ran');
    expect(await waybill.queue('jobs').waitForResult(id)).toBe('ran');
  });

  test('a queue with limits has nothing claimed ahead', async () => {
    const { queue } = await clients({ globalConcurrency: 1000 });
    await queue.addMany(jobsOf(range(400)));
    const stuck = Promise.withResolvers();
    queue.work((job) => {
      if (job.data < 300) return;
      stuck.resolve(queue.counts());
      return never();
    });
    expect((await stuck.promise).running).toBe(1);
  });

  test('a limit on each key holds back only that key', async () => {
    const { queues, queue } = await clients({ keyRateLimit: { max: 2, per: 300 } });
    const starts = { busy: [], quiet: [], undefined: [] };
    const keys = [...Array(7).fill('busy'), 'quiet', 'quiet', ...Array(9).fill(undefined)];
    await queue.addMany(keys.map((key) => ({ data: 1, key })));
    for (const each of queues) each.work((job) => void starts[job.key].push(performance.now()));
    await queue.drained();

    expect([starts.busy.length, shortestSpan(starts.busy, 2) >= 300]).toEqual([7, true]);
    expect(Math.max(...starts.quiet, ...starts.undefined)).toBeLessThan(starts.busy.at(-1));
  });

  test('snooze puts a job back until a time, with no attempt used and its key kept', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    const [id, next] = await queue.addMany(
      range(2).map((data) => ({ data, key: 'k', attempts: 1, startBy: data ? '1d' : '30s' })),
    );
    const waits = ['1m', new Date(clock.now() + 3_600_000)];
    queue.work(({ snooze, attempt }) => (waits.length > 0 ? snooze(waits.shift()) : attempt));

    await untilState(queue, id, 'delayed');
    expect(await queue.get(id)).toMatchObject({ attempt: 0, errors: [], runAt: new Date(clock.now() + 60_000) });
    await clock.advance('1m');
    await expect.poll(async () => (await queue.get(id)).runAt - clock.now()).toBe(3_540_000);
    await expect(queue.drained({ timeout: 50 })).rejects.toEqual(failure('TIMEOUT'));
    expect((await queue.get(next)).state).toBe('blocked');
    await clock.advance('59m');
    expect(await queue.waitForResult(id)).toBe(1);
  });

  test('a job that has not started by startBy is dead, wherever it waits', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    const at = clock.now() + 60_000;
    const inTime = await queue.add(1, { key: 'k', startBy: '1h' });
    const late = await queue.addMany([
      { data: 1, startBy: '1m' },
      { data: 1, startBy: new Date(at), delay: '1h' },
      { data: 1, startBy: at, key: 'k' },
      { data: 1, startBy: new Date(at).toISOString(), after: [inTime] },
    ]);
    void clock.advance('1m');
    queue.work(() => 'ran');

    for (const id of late) await expect(queue.waitForResult(id)).rejects.toEqual(failure('JOB_DEAD', /expired/));
    expect([await queue.waitForResult(inTime), (await queue.get(late[0])).error.code]).toEqual(['ran', 'EXPIRED']);
    await queue.retry(late[0]);
    expect(await queue.waitForResult(late[0])).toBe('ran');
  });

  test('a job that started in time is retried after its startBy', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    const id = await queue.add(1, { startBy: '1m', backoff: { delay: '10m' } });
    queue.work(({ attempt }) => (attempt === 1 ? Promise.reject(new Error('once')) : 'ran'));
    await untilState(queue, id, 'delayed');
    await clock.advance('1h');
    expect(await queue.waitForResult(id)).toBe('ran');
  });

  test('a job that was claimed in time, but is held up in its worker, does not run late', async () => {
    const queue = await newPlace().queue();
    const [, held] = await queue.addMany([{ data: 'blocker' }, { data: 'held', startBy: 1000 }]);
    queue.work(({ data }) => data === 'blocker' && Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100), {
      concurrency: 2,
    });
    await expect(queue.waitForResult(held)).rejects.toEqual(failure('JOB_DEAD', /expired/));
  });
});

test('a worker that always has jobs ahead still tells a rate limit of those that have started', async () => {
  const place = new SqlitePlace();
  const queue = await place.queue();
  const sql = await place.connect();
  await queue.configure({ rateLimit: { max: 1e9, per: '1m' } });
  await queue.addMany(jobsOf(range(500)));
  const unconfirmed = Promise.withResolvers();
  const count = () => sql('select coalesce(sum(count), 0) as jobs from rate_marks where holder is not null');
  queue.work((job) => (job.data === 400 ? unconfirmed.resolve(count()) : sleep(5)), { concurrency: 8 });
  expect((await unconfirmed.promise)[0].jobs).toBeLessThan(100);
});
