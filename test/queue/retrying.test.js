import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { ManualClock } from '../support/clock.js';
import { failure, jobsOf, range } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

const fail = (job) => {
  throw new Error(`failure ${job.attempt}`);
};

/** Runs a failing job to its death, and gives the waits between its attempts. */
async function waitsOf(queue, clock, id) {
  const waits = [];
  for (;;) {
    await clock.tickUntil(async () => (await queue.get(id)).errors.length > waits.length);
    const { state, runAt, error } = await queue.get(id);
    if (state === 'dead') return waits;
    waits.push(runAt - error.at);
    clock.advance(runAt - clock.now());
  }
}

onEachTarget((newPlace) => {
  async function failingQueue() {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock, random: () => 0.5 });
    queue.work(fail);
    return { clock, queue };
  }

  test('by default a job gets 5 attempts, 5 s apart and then 4 times longer, and is kept dead', async () => {
    const { clock, queue } = await failingQueue();
    const id = await queue.add(1);

    expect(await waitsOf(queue, clock, id)).toEqual([5000, 20_000, 80_000, 320_000]);
    const job = await queue.get(id);
    expect(job.errors.map(({ attempt, message }) => [attempt, message])).toEqual(
      range(5).map((n) => [n + 1, `failure ${n + 1}`]),
    );
    expect(job.error.stack).toContain('retrying.test.js');
    await expect(queue.waitForResult(id)).rejects.toEqual(failure('JOB_DEAD', /failure 5/));
  });

  test("configure merges, reaches jobs already added, and yields to a job's own values", async () => {
    const { clock, queue } = await failingQueue();
    await queue.pause();
    const plain = await queue.add(1);
    await queue.configure({ attempts: 3, backoff: { delay: '1h', max: '10d' } });
    await queue.configure({ backoff: { factor: 2 } });
    await queue.resume();
    expect(await waitsOf(queue, clock, plain)).toEqual([3_600_000, 7_200_000]);

    const own = await queue.add(1, { attempts: 4, backoff: { factor: 3 } });
    expect(await waitsOf(queue, clock, own)).toEqual([3_600_000, 10_800_000, 32_400_000]);

    await queue.configure({ backoff: null });
    expect(await waitsOf(queue, clock, await queue.add(1))).toEqual([5000, 20_000]);
  });

  test('jobs that fail together come back apart, within the longest wait', async () => {
    const queue = await newPlace().queue();
    await queue.configure({ backoff: { delay: '5h' } });
    const ids = await queue.addMany(jobsOf(range(30)));
    queue.work(fail, { concurrency: 30 });
    await expect.poll(async () => (await queue.counts()).delayed).toBe(30);

    const waits = (await Promise.all(ids.map((id) => queue.get(id)))).map(({ runAt, error }) => runAt - error.at);
    expect(new Set(waits).size).toBeGreaterThan(25);
    expect(Math.min(...waits)).toBeGreaterThanOrEqual(0.8 * 3_600_000);
    expect(Math.max(...waits)).toBeLessThanOrEqual(3_600_000);
  });

  test('a later attempt can succeed, and drained waits for it', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1, { backoff: { delay: 50 } });
    await queue.add(2, { delay: '1h' });
    queue.work((job) => (job.attempt < 3 ? fail(job) : 'at last'));

    await queue.drained();
    expect(await queue.get(id)).toMatchObject({ state: 'done', result: 'at last', attempt: 3, error: undefined });
  });

  test('PermanentError skips the retries', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    queue.work(() => {
      throw new PermanentError('no such user', { cause: new RangeError('id 7') });
    });

    await queue.drained();
    expect(await queue.get(id)).toMatchObject({
      state: 'dead',
      attempt: 1,
      error: { name: 'PermanentError', message: 'no such user', cause: { name: 'RangeError', message: 'id 7' } },
    });
  });

  test('whatever is thrown is recorded', async () => {
    const queue = await newPlace().queue();
    const thrown = ['text', undefined, { status: 429 }, new AggregateError([new Error('a'), new Error('b')])];
    const ids = await queue.addMany(range(4).map((data) => ({ data, attempts: 1 })));
    queue.work((job) => Promise.reject(thrown[job.data]));

    await queue.drained();
    const jobs = await Promise.all(ids.map((id) => queue.get(id)));
    expect(jobs.map(({ error }) => error.message)).toEqual(['text', 'undefined', '{ status: 429 }', 'a; b']);
  });

  test('of its huge errors a job keeps only the latest', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1, { attempts: 4, backoff: { delay: 0 } });
    queue.work((job) => Promise.reject(new Error(job.attempt === 1 ? 'small' : '\0'.repeat(2_000_000))));
    await queue.drained();
    const { errors, error } = await queue.get(id);
    expect(errors.map(({ attempt }) => attempt)).toEqual([1, 4]);
    expect(error.message.slice(1024 * 1024)).toBe('… (cut from 2000000 characters)');
  });

  test('a job keeps its last 25 errors', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1, { attempts: 30, backoff: { delay: 0 } });
    queue.work(fail);
    await queue.drained();
    expect((await queue.get(id)).errors.map(({ attempt }) => attempt)).toEqual(range(25).map((n) => n + 6));
  });
});
