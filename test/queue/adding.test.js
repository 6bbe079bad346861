import { expect, test } from 'vitest';
import { z } from 'zod';
import { countsOf, failure, jobsOf, range } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

const awkwardText = 'nul \0, lone \ud800, 🦊, quotes \'"`, \\u0000 \\, {"a"}, $1 ?; drop table jobs; --\r\n\u2028';

onEachTarget((newPlace) => {
  test('an added job is there after reopening', async () => {
    const place = newPlace();
    const first = await place.open();
    const id = await first.queue('jobs').add({ to: 'ops' }, { priority: 3 });
    await first.close();

    const job = await (await place.queue()).get(id);
    expect(job).toMatchObject({ id, queue: 'jobs', state: 'waiting', data: { to: 'ops' }, attempt: 0, priority: 3 });
    expect(Math.abs(job.createdAt - Date.now())).toBeLessThan(30_000);
  });

  test.each([
    ['null', null],
    ['false', false],
    ['an empty string', ''],
    ['awkward text', { [awkwardText]: awkwardText }],
    ['large awkward text', awkwardText.repeat(5000)],
    ['bytes', Uint8Array.from(range(256))],
    ['no bytes', new Uint8Array(0)],
  ])('%s survives as a payload and as a result', async (_, value) => {
    const queue = await newPlace().queue();
    const id = await queue.add(value);
    queue.work((job) => job.data);

    expect(await queue.waitForResult(id)).toStrictEqual(value);
    expect((await queue.get(id)).data).toStrictEqual(value);
  });

  test('any text in a thrown error is stored intact', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1, { attempts: 1 });
    queue.work(() => {
      throw new TypeError(awkwardText);
    });

    await queue.drained();
    expect((await queue.get(id)).error).toMatchObject({ name: 'TypeError', message: awkwardText });
  });

  test('bytes are taken as they were at the call', async () => {
    const queue = await newPlace().queue();
    const buffer = Buffer.from('abc');
    const adding = queue.add(buffer);
    buffer.fill(0);
    expect((await queue.get(await adding)).data).toStrictEqual(Uint8Array.of(97, 98, 99));
  });

  test('a payload of exactly 16 MiB fits', async () => {
    const queue = await newPlace().queue();
    const text = 'x'.repeat(16 * 1024 * 1024 - 2);
    const id = await queue.add(text);
    queue.work((job) => job.data === text);
    expect(await queue.waitForResult(id)).toBe(true);
  });

  test('addMany stores 100,000 jobs, and list gives them back in order', async () => {
    const queue = await newPlace().queue();
    const ids = await queue.addMany(jobsOf(range(100_000)));

    expect(await countsOf(queue)).toEqual({ waiting: 100_000 });
    const listed = await Array.fromAsync(queue.list());
    expect(listed.length).toBe(100_000);
    expect(listed.findIndex((job, index) => job.id !== ids[index] || job.data !== index)).toBe(-1);
  });

  test('addMany stores all or none', async () => {
    const place = newPlace();
    const queue = await place.queue();
    await place.refuseBadJobs();

    await expect(queue.addMany(jobsOf([...range(500), 'bad']))).rejects.toEqual(failure('STORAGE_FAILED'));
    expect(await countsOf(queue)).toEqual({});
    expect(await queue.addMany([])).toEqual([]);
  });

  test('one bad call in a shared commit fails alone', async () => {
    const place = newPlace();
    const waybill = await place.open();
    const queues = [waybill.queue('a'), waybill.queue('b')];
    await place.refuseBadJobs();

    const results = await Promise.allSettled(range(40).map((n) => queues[n % 2].add(n === 17 ? 'bad' : n)));
    expect(results.flatMap(({ status }, n) => (status === 'rejected' ? [n] : []))).toEqual([17]);
    expect([await countsOf(queues[0]), await countsOf(queues[1])]).toEqual([{ waiting: 20 }, { waiting: 19 }]);
  });

  test('adds that are not awaited keep their order', async () => {
    const queue = await newPlace().queue();
    const adding = [];
    for (const n of range(300)) {
      adding.push(n % 7 === 0 ? queue.addMany([{ data: n }]) : queue.add(n));
      if (n % 10 === 0) await new Promise(setImmediate);
    }
    await Promise.all(adding);
    expect((await Array.fromAsync(queue.list())).map(({ data }) => data)).toEqual(range(300));
  });

  test('queues are separate, and listed in name order', async () => {
    const waybill = await newPlace().open();
    const id = await waybill.queue('é').add(1);
    await waybill.queue('a/b').add(1, { delay: '1h' });
    await waybill.queue('Z').pause();

    expect(await waybill.queue('a/b').get(id)).toBeUndefined();
    expect(await waybill.queues()).toMatchObject([
      { name: 'Z', paused: true },
      { name: 'a/b', paused: false, counts: { delayed: 1, waiting: 0 } },
      { name: 'é', counts: { waiting: 1 } },
    ]);
  });

  test('a schema checks what is added, and gives the handler its output', async () => {
    const waybill = await newPlace().open();
    const queue = waybill.queue('jobs', { schema: z.object({ size: z.string().transform(Number) }) });
    await expect(queue.add({ size: 1 })).rejects.toEqual(failure('INVALID_PAYLOAD', /size: .*expected string/));
    await expect(queue.addMany(jobsOf([{ size: '1' }, {}]))).rejects.toEqual(failure('INVALID_PAYLOAD', /item 1/));
    expect(await countsOf(queue)).toEqual({});

    const unchecked = await waybill.queue('jobs').add({ other: true });
    const good = await queue.add({ size: '12' });
    queue.work((job) => job.data.size + 1);
    expect(await queue.waitForResult(good)).toBe(13);
    expect(await queue.get(unchecked)).toMatchObject({ state: 'dead', attempt: 1, error: { code: 'INVALID_PAYLOAD' } });
  });
});
