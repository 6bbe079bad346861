import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { countsOf, failure, range, untilState } from '../support/helpers.js';
import { onEachTarget, ServedPlace } from '../support/targets.js';

onEachTarget((newPlace) => {
  test("a dedupe id gives the first job's id while that is open, and no longer", async () => {
    const waybill = await newPlace().open();
    const queue = waybill.queue('jobs');
    const dedupe = { id: 'order-7' };
    const id = await queue.add('first', { dedupe });
    expect(await queue.add('second', { dedupe })).toBe(id);
    expect(await waybill.queue('other').add(1, { dedupe })).not.toBe(id);

    await queue.cancel(id);
    await queue.retry(id);
    expect(await queue.add('third', { dedupe })).toBe(id);
    queue.work((job) => job.data);
    expect(await queue.waitForResult(id)).toBe('first');
    expect(await queue.waitForResult(await queue.add('fourth', { dedupe }))).toBe('fourth');
  });

  test('the window counts from the end of the job, and outlasts its record', async () => {
    const clock = new ManualClock();
    const place = newPlace();
    const queue = await place.queue({ clock });
    await queue.configure({ keep: { done: 0 } });
    const items = [
      { id: 'a', for: '1h' },
      { id: 'b', for: 'forever' },
    ].map((dedupe) => ({ data: 1, dedupe }));
    const ids = await queue.addMany(items);
    await clock.advance('1d');
    const worker = queue.work(() => {});
    await queue.drained();
    await worker.close();
    const endedBy = clock.now();

    await clock.tickUntil(async () => (await queue.counts()).done === 0);
    expect([await queue.addMany(items), await countsOf(queue)]).toEqual([ids, {}]);
    await clock.advance(endedBy + 3_600_000 - clock.now());
    const sql = await place.connect();
    await clock.tickUntil(async () => (await sql('select alias from job_aliases')).length === 1);
    await clock.advance('3650d');
    expect(await queue.addMany(items)).toEqual([expect.not.stringMatching(ids[0]), ids[1]]);

    expect([await queue.releaseDedupe('b'), await queue.releaseDedupe('b')]).toEqual([true, false]);
    expect(await queue.addMany([items[1]])).not.toEqual([ids[1]]);
  });

  test('purging a job that never ran frees its dedupe id', async () => {
    const queue = await newPlace().queue();
    const dedupe = { id: 'a', for: 'forever' };
    await queue.purge(await queue.add(1, { dedupe }));
    await queue.add(1, { dedupe });
    expect(await countsOf(queue)).toEqual({ waiting: 1 });
  });

  test('dedupe holds across racing clients, and inside one call', async () => {
    const place = newPlace();
    const queues = await Promise.all(range(3).map(() => place.queue()));
    const items = range(400).map((data) => ({ data, dedupe: { id: `id-${data % 200}` } }));
    const [ids, reversed, singly] = await Promise.all([
      queues[0].addMany(items),
      queues[1].addMany(items.toReversed()),
      Promise.all(items.map(({ data, dedupe }) => queues[2].add(data, { dedupe }))),
    ]);
    expect([reversed.toReversed(), singly, ids.slice(200)]).toEqual([ids, ids, ids.slice(0, 200)]);
    expect(await countsOf(queues[0])).toEqual({ waiting: 200 });
  });

  test('with debounce the latest payload wins, and its delay starts again', async () => {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock });
    const debounce = { id: 'save', delay: '1m' };
    const id = await queue.add('x'.repeat(5000), { debounce });
    await clock.advance('50s');
    expect(await queue.add(new Uint8Array([2]), { debounce })).toBe(id);
    expect((await queue.get(id)).data).toEqual(new Uint8Array([2]));
    expect(await queue.addMany(['third', 'last'].map((data) => ({ data, debounce, priority: 4 })))).toEqual([id, id]);
    expect(await queue.get(id)).toMatchObject({ priority: 4, key: undefined, runAt: new Date(clock.now() + 60_000) });

    queue.work((job) => job.data);
    await clock.advance('1m');
    expect([await queue.waitForResult(id), await countsOf(queue)]).toEqual(['last', { done: 1 }]);
  });

  test('adds during a run give exactly one follow-up, which waits for that run', async () => {
    const place = newPlace();
    const queues = [await place.queue(), await place.queue()];
    const [queue] = queues;
    const debounce = { id: 'save', delay: 0 };
    const [seen, finish] = [[], Promise.withResolvers()];
    queue.work((job) => seen.push(job.data) && finish.promise, { concurrency: 4 });
    const first = await queue.add('first', { debounce });
    await untilState(queue, first, 'running');

    const ids = await Promise.all(range(20).map((n) => queues[n % 2].add(n, { debounce })));
    ids.push(await queue.add('last', { debounce }));
    expect([new Set(ids).size, await countsOf(queue)]).toEqual([1, { running: 1, blocked: 1 }]);
    finish.resolve();
    await queue.drained();
    expect(seen).toEqual(['first', 'last']);
  });

  test('options that contradict each other are refused', async () => {
    const queue = await newPlace().queue();
    const debounce = { id: 'a', delay: 1 };
    for (const options of [
      { dedupe: 'a' },
      { dedupe: {} },
      { debounce: { id: 'a' } },
      { debounce, dedupe: { id: 'a' } },
    ]) {
      await expect(queue.add(1, options)).rejects.toEqual(failure('INVALID_ARGUMENT'));
    }
  });
});

test("one token's dedupe and debounce ids say nothing of another's, and touch nothing", async () => {
  const place = await ServedPlace.start();
  for (const name of ['shop-1', 'shop-2']) {
    const queue = await place.queue({ token: await place.tokenFor(name, { add: ['jobs'] }) });
    expect(await queue.releaseDedupe('a')).toBe(false);
    await queue.addMany([
      { data: 1, dedupe: { id: 'a' } },
      { data: 1, debounce: { id: 'a', delay: '1h' } },
    ]);
  }
  expect(await countsOf(place.node.queue('jobs'))).toEqual({ waiting: 2, delayed: 2 });
});
