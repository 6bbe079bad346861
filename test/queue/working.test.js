import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { aborted, countsOf, failure, jobsOf, never, range, untilState } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

onEachTarget((newPlace) => {
  test('a handler or hook sees the asynchronous context of the call that gave it, and no other', async () => {
    const waybill = await newPlace().open();
    const storage = new AsyncLocalStorage();
    const [one, many] = [waybill.queue('one'), waybill.queue('many')];
    const assigned = Promise.withResolvers();
    storage.run('first', () => waybill.queue('first').work(() => {}));
    storage.run('single', () => one.work(() => storage.getStore()));
    storage.run('batch', () => many.workBatch(() => [storage.getStore()]));
    const onAssign = () => assigned.resolve(storage.getStore());
    await storage.run('member', () => waybill.placement.join({ id: 'w', onAssign }));

    await storage.run('request', async () => {
      expect(await one.waitForResult(await one.add(1))).toBe('single');
      expect(await many.waitForResult(await many.add(1))).toBe('batch');
      await waybill.placement.assign('key');
    });
    expect(await assigned.promise).toBe('member');
  });

  test.each([true, false])('runs every job once, with thread: %s', async (thread) => {
    const place = newPlace();
    const queue = await place.queue({ thread });
    const seen = [];
    queue.work((job) => void seen.push(job.data), { concurrency: 16 });
    await queue.addMany(jobsOf(range(5000)));
    await queue.drained();

    expect(seen.toSorted((a, b) => a - b)).toEqual(range(5000));
    expect(await countsOf(queue)).toEqual({ done: 5000 });
    expect(place.errors).toEqual([]);
  });

  test('runs by priority, then due time, then the order added', async () => {
    const queue = await newPlace().queue();
    await queue.addMany([
      { data: 'low', priority: -1 },
      { data: 'first' },
      { data: 'second' },
      { data: 'overdue', runAt: new Date(0) },
      { data: 'high', priority: 5 },
    ]);
    const seen = [];
    queue.work((job) => void seen.push(job.data));
    await queue.drained();
    expect(seen).toEqual(['high', 'overdue', 'first', 'second', 'low']);
  });

  test('at concurrency 1 jobs start in order, also when some were claimed ahead and went back', async () => {
    const queue = await newPlace().queue();
    await queue.addMany(jobsOf(range(12_000)));
    const seen = [];
    queue.work((job) => (seen.push(job.data) % 1500 === 0 ? sleep(95 + seen.length / 1500) : undefined));
    await queue.drained();
    expect(seen.findIndex((data, index) => data !== index)).toBe(-1);
  });

  test.each([undefined, 7])('fills its slots and no more, at concurrency %s', async (concurrency) => {
    const queue = await newPlace().queue();
    await queue.addMany(jobsOf(range(50)));
    let running = 0;
    let most = 0;
    const handler = async () => {
      most = Math.max(most, ++running);
      await sleep(5);
      running--;
    };
    queue.work(handler, { concurrency });
    await queue.drained();
    expect(most).toBe(concurrency ?? 1);
  });

  test('a delayed job starts at its time, and not before', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    const due = clock.now() + 4 * 86_400_000;
    const ids = [await queue.add(1, { delay: '4d' }), await queue.add(2, { runAt: new Date(due).toISOString() })];
    queue.work(() => clock.now());

    clock.advance(due - clock.now() - 1);
    await queue.waitForResult(await queue.add('not delayed'));
    expect(await countsOf(queue)).toEqual({ delayed: 2, done: 1 });
    await clock.tickUntil(async () => (await queue.counts()).done === 3);
    for (const id of ids) expect(await queue.waitForResult(id)).toBeGreaterThanOrEqual(due);
  });

  test('a job delayed by a process that has since closed still runs', async () => {
    const place = newPlace();
    const queue = await place.queue();
    queue.work(() => Date.now());
    const producer = await place.open();
    const addedAt = Date.now();
    const id = await producer.queue('jobs').add(1, { delay: 300 });
    await producer.close();
    expect(await queue.waitForResult(id)).toBeGreaterThanOrEqual(addedAt + 300);
  });

  test('progress shows while a job runs', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    const reported = Promise.withResolvers();
    queue.work(async ({ progress }) => {
      await progress(0.5);
      reported.resolve();
      await never();
    });
    await reported.promise;
    expect(await queue.get(id)).toMatchObject({ state: 'running', progress: 0.5, attempt: 1 });
  });

  test('a timeout aborts the signal, frees the slot and ignores a late result', async () => {
    const queue = await newPlace().queue();
    const [slow, next] = await queue.addMany([{ data: 'slow', timeout: 50, attempts: 1 }, { data: 'next' }]);
    const late = Promise.withResolvers();
    let slowJob;
    queue.work((job) => {
      if (job.data === 'next') return 'ran';
      slowJob = job;
      return late.promise;
    });

    expect(await queue.waitForResult(next)).toBe('ran');
    expect(slowJob.signal.reason).toEqual(failure('JOB_TIMEOUT'));
    await expect(slowJob.progress(1)).rejects.toEqual(failure('LEASE_LOST'));
    late.resolve('late');
    await queue.waitForResult(await queue.add('next'));
    expect(await queue.get(slow)).toMatchObject({ state: 'dead', result: undefined, error: { code: 'JOB_TIMEOUT' } });
  });

  test('a handler that blocks past its timeout has timed out too', async () => {
    const queue = await newPlace().queue();
    await queue.configure({ timeout: 20, attempts: 1 });
    const id = await queue.add(1);
    queue.work(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60));
    await expect(queue.waitForResult(id)).rejects.toEqual(failure('JOB_DEAD', /timed out after 20 ms/));
  });

  test("a job is not timed out for its neighbours' blocking", async () => {
    const queue = await newPlace().queue();
    await queue.addMany(range(8).map((data) => ({ data, timeout: 500, attempts: 1 })));
    queue.work(async () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100), { concurrency: 8 });
    await queue.drained();
    expect(await countsOf(queue)).toEqual({ done: 8 });
  });

  test('progress that is not awaited ends at its last value', async () => {
    const queue = await newPlace().queue();
    const ids = await queue.addMany(jobsOf(range(16)));
    const handler = async (job) => {
      for (const step of range(30)) job.progress(await sleep(0, step));
    };
    queue.work(handler, { concurrency: 8 });
    await queue.drained();
    expect(await Promise.all(ids.map(async (id) => (await queue.get(id)).progress))).toEqual(Array(16).fill(29));
  });

  test('cancelling a job that hangs frees its slot', async () => {
    const queue = await newPlace().queue();
    const [hung, next] = await queue.addMany(jobsOf(['hung', 'next']));
    queue.work((job) => (job.data === 'hung' ? never() : 'ran'));
    await untilState(queue, hung, 'running');
    await queue.cancel(hung);
    expect(await queue.waitForResult(next)).toBe('ran');
  });

  test('drained counts an add that was not awaited', async () => {
    const queue = await newPlace().queue();
    queue.add(1);
    await expect(queue.drained({ timeout: 300 })).rejects.toEqual(failure('TIMEOUT'));
  });

  test('a timeout of over 25 days does not fire at once', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1, { timeout: '30d' });
    queue.work(() => sleep(30, 'in time'));
    expect(await queue.waitForResult(id)).toBe('in time');
  });

  test('with slow jobs, a worker holds only what it runs', async () => {
    const place = newPlace();
    const queue = await place.queue();
    await queue.addMany(jobsOf(range(8)));
    let mostHeld = 0;
    const handler = async () => {
      await sleep(150);
      mostHeld = Math.max(mostHeld, (await queue.counts()).running);
    };
    queue.work(handler, { concurrency: 2 });
    await queue.drained();
    expect(mostHeld).toBe(2);
  });

  test('when quick jobs turn slow, those claimed ahead go back for an idle worker', async () => {
    const place = newPlace();
    const [first, second] = [await place.queue(), await place.queue()];
    await first.addMany(jobsOf([...range(3000), 'stuck', ...range(100)]));
    const stuck = Promise.withResolvers();
    first.work((job) => {
      if (job.data !== 'stuck') return;
      stuck.resolve();
      return never();
    });
    await stuck.promise;

    const attempts = [];
    second.work((job) => void attempts.push(job.attempt));
    await expect.poll(() => countsOf(second)).toEqual({ done: 3100, running: 1 });
    expect(attempts).toEqual(Array(100).fill(1));
  });

  test('cancelling a running job aborts it in another client, and its result is refused', async () => {
    const place = newPlace();
    const [queue, other] = [await place.queue(), await place.queue()];
    const id = await queue.add(1);
    const reason = Promise.withResolvers();
    const worker = queue.work(async ({ signal }) => {
      await aborted(signal);
      reason.resolve(signal.reason);
      return 'too late';
    });
    await untilState(queue, id, 'running');

    expect(await other.cancel(id)).toBe(true);
    expect(await reason.promise).toEqual(failure('LEASE_LOST', /cancelled/));
    await worker.close();
    expect(await queue.get(id)).toMatchObject({ state: 'cancelled', result: undefined });
  });

  test('a job that is cancelled and retried takes the result of its new run only', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    const runs = [];
    const handler = () => {
      runs.push(Promise.withResolvers());
      return runs.at(-1).promise;
    };
    queue.work(handler, { concurrency: 2 });
    await expect.poll(() => runs.length).toBe(1);
    await queue.cancel(id);
    await queue.retry(id);
    await expect.poll(() => runs.length).toBe(2);

    runs[0].resolve('stale');
    await queue.counts();
    runs[1].resolve('fresh');
    expect(await queue.waitForResult(id)).toBe('fresh');
  });

  test('pause holds jobs back in every client until resume', async () => {
    const place = newPlace();
    const [queue, other] = [await place.queue(), await place.queue()];
    queue.work(() => 'ran');
    await other.pause();
    const id = await queue.add(1);

    await expect(queue.waitForResult(id, { timeout: 300 })).rejects.toEqual(failure('TIMEOUT'));
    expect(await queue.isPaused()).toBe(true);
    await other.resume();
    expect(await queue.waitForResult(id)).toBe('ran');
  });
});
