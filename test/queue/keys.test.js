import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { ManualClock } from '../support/clock.js';
import { countsOf, failure, never, range, tally, untilState } from '../support/helpers.js';
import { onEachTarget, ServedPlace } from '../support/targets.js';

const keyed = (count, keyOf) => range(count).map((data) => ({ data, key: keyOf(data) }));

/** Runs a job for each of `count` keys, and gives who ran it. */
async function ownersOn(queue, count) {
  return Promise.all((await queue.addMany(keyed(count, (n) => `k${n}`))).map((id) => queue.waitForResult(id)));
}

onEachTarget((newPlace) => {
  test("a key's jobs run one at a time and in order, across workers, retries and racing adds", async () => {
    const place = newPlace();
    const queues = await Promise.all(range(3).map(() => place.queue()));
    const [running, seen, overlaps] = [new Set(), {}, []];
    const handler = async ({ key, data, attempt }) => {
      if (running.has(key)) overlaps.push(key);
      running.add(key);
      await sleep(Math.random() * 2);
      running.delete(key);
      if (data % 7 === 0 && attempt === 1) throw new Error('once');
      seen[key] = [...(seen[key] ?? []), data];
    };
    for (const queue of queues) queue.work(handler, { concurrency: 8 });

    const addInTurn = async (key) => {
      for (const n of range(30)) await queues[n % 3].add(n, { key, priority: n, backoff: { delay: 5 } });
    };
    const keys = range(12).map((n) => `customer-${n}`);
    await Promise.all(keys.map(addInTurn));
    await queues[0].drained();
    expect([seen, overlaps]).toEqual([Object.fromEntries(keys.map((key) => [key, range(30)])), []]);
    expect([await countsOf(queues[0]), place.errors]).toEqual([{ done: 360 }, []]);
  });

  test('the later jobs of a key are blocked, and other keys never wait for them', async () => {
    const queue = await newPlace().queue();
    const ids = await queue.addMany(keyed(3, () => 'stuck'));
    queue.work((job) => (job.key === 'stuck' ? never() : job.key), { concurrency: 2 });
    expect(await queue.waitForResult(await queue.add(1, { key: 'other' }))).toBe('other');
    expect(await countsOf(queue)).toEqual({ running: 1, blocked: 2, done: 1 });
    expect(await Array.fromAsync(queue.list({ state: 'blocked' }))).toMatchObject(
      ids.slice(1).map((id) => ({ id, key: 'stuck' })),
    );
  });

  test('a dead, cancelled or purged job lets the next one go, and a retried one waits its turn', async () => {
    const queue = await newPlace().queue();
    const [purged, dead, cancelled, skipped, held, last] = await queue.addMany(keyed(6, () => 'k'));
    await queue.purge(purged);
    await queue.cancel(skipped);
    const [seen, release] = [[], Promise.withResolvers()];
    const handler = ({ id }) => {
      if (seen.push(id) === 1) throw new PermanentError('no');
      return id === cancelled ? never() : id === held && release.promise;
    };
    queue.work(handler, { concurrency: 4 });

    await untilState(queue, cancelled, 'running');
    await queue.cancel(cancelled);
    await untilState(queue, held, 'running');
    await queue.retry(dead);
    expect((await queue.get(dead)).state).toBe('blocked');
    release.resolve();
    await queue.drained();
    expect(seen).toEqual([dead, cancelled, held, dead, last]);
  });

  test('cancelling the blocked jobs of a queue leaves its lines in working order', async () => {
    const queue = await newPlace().queue();
    await queue.addMany(keyed(3000, (n) => `k${n % 3}`));
    expect(await queue.cancel({ state: 'blocked' })).toBe(2997);
    await queue.addMany(keyed(3, (n) => `k${n}`));
    queue.work(() => {});
    await queue.drained();
    expect(await countsOf(queue)).toEqual({ done: 6, cancelled: 2997 });
  });

  test("a job's delay holds back the jobs behind it, and is kept when its turn comes early", async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    const start = clock.now();
    const ids = await queue.addMany([0, '1h', 0].map((delay) => ({ data: 1, key: 'k', delay })));
    queue.work(() => clock.now() - start);
    await expect.poll(() => countsOf(queue)).toEqual({ done: 1, delayed: 1, blocked: 1 });
    clock.advance(3_600_000);
    expect(await Promise.all(ids.map((id) => queue.waitForResult(id)))).toEqual([0, 3_600_000, 3_600_000]);
  });

  test('keys take turns, so a busy one starves nobody', async () => {
    const queue = await newPlace().queue();
    await queue.addMany(keyed(200, () => 'busy'));
    await queue.addMany(keyed(3, () => 'quiet'));
    const seen = [];
    queue.work((job) => sleep(2, seen.push(job.key)));
    await expect.poll(() => seen.length).toBeGreaterThan(10);
    expect(tally(seen.slice(0, 8)).quiet).toBe(3);
  });

  test('a key that is not text is refused', async () => {
    const queue = await newPlace().queue();
    for (const key of [7, '', 'a\0']) await expect(queue.add(1, { key })).rejects.toEqual(failure('INVALID_ARGUMENT'));
  });

  async function stickyWorkers(place, names) {
    const queue = await place.queue();
    await queue.configure({ sticky: true });
    const workers = {};
    for (const name of names) workers[name] = (await place.queue()).work(() => name, { concurrency: 4 });
    const sql = await place.connect();
    await expect.poll(async () => (await sql('select id from members')).length).toBe(names.length);
    return { queue, workers, owners: (count) => ownersOn(queue, count) };
  }

  test("on a sticky queue a key's jobs go to one worker, and move when it closes", async () => {
    const place = newPlace();
    const { queue, workers, owners } = await stickyWorkers(place, ['a', 'b', 'c']);
    const first = [];
    for (const n of range(30)) first.push(await queue.waitForResult(await queue.add(n, { key: `k${n}` })));
    expect(tally(first)).toEqual({ a: 10, b: 10, c: 10 });
    for (const _ of range(5)) expect(await owners(30)).toEqual(first);
    expect(await queue.waitForResult(await queue.add('no key'))).toMatch(/[abc]/);

    await workers.a.close();
    const after = await owners(30);
    expect(after.filter((owner, n) => owner === 'a' || (first[n] !== 'a' && owner !== first[n]))).toEqual([]);
    expect(place.errors).toEqual([]);
  });

  test('sticky keys spread onto a new worker a few at a time', async () => {
    const place = newPlace();
    const clock = new ManualClock();
    const options = { clock, lease: '1d' };
    const queue = await place.queue(options);
    await queue.configure({ sticky: true });
    queue.work(() => 'old');
    const owners = (count) => ownersOn(queue, count);
    await queue.addMany(keyed(60, (n) => `dormant-${n}`));
    await owners(60);
    (await place.open(options)).queue('jobs').work(() => 'new');

    const moved = [0];
    await clock.tickUntil(async () => moved.push(tally(await owners(60)).new ?? 0) && moved.at(-1) > 10);
    expect(Math.max(...moved.slice(1).map((count, n) => count - moved[n]))).toBeLessThanOrEqual(24);
  });

  test.each(['its worker closes', 'sticky is turned off'])('jobs routed to a busy worker move when %s', async (how) => {
    const place = newPlace();
    const [queue, other] = [await place.queue(), await place.queue()];
    await queue.configure({ sticky: true });
    const worker = queue.work(never);
    const [first, ...rest] = await queue.addMany(keyed(2, (n) => `k${n}`));
    await untilState(queue, first, 'running');
    other.work(() => 'other');

    if (how === 'its worker closes') void worker.close({ grace: '1h' });
    else await queue.configure({ sticky: null });
    expect(await queue.waitForResult(rest[0])).toBe('other');
  });
});

test("one token's key does not hold up another's", async () => {
  const place = await ServedPlace.start();
  for (const name of ['shop-1', 'shop-2']) {
    await (await place.queue({ token: await place.tokenFor(name, { add: ['jobs'] }) })).add(1, { key: 'k' });
  }
  expect(await countsOf(place.node.queue('jobs'))).toEqual({ waiting: 2 });
});
