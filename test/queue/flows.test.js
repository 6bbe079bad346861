import { expect, test } from 'vitest';
import { z } from 'zod';
import { PermanentError } from '../../dist/index.js';
import { ManualClock } from '../support/clock.js';
import { countsOf, failure, jobsOf, range, untilState } from '../support/helpers.js';
import { onEachTarget, ServedPlace } from '../support/targets.js';

const unknownId = '019b7e3c-52a1-7c4e-9d10-6f2b8a41c000';

onEachTarget((newPlace) => {
  test('a job waits for jobs of any queue, and gets their results in order', async () => {
    const waybill = await newPlace().open();
    const [parts, totals] = [waybill.queue('parts'), waybill.queue('totals')];
    const values = ['small', 'x'.repeat(5_000_000), new Uint8Array([1, 2]), null];
    const ids = await parts.addMany(jobsOf(values));
    const id = await totals.add(1, { after: [...ids.toReversed(), ids[0]] });
    let inputs;
    totals.work((job) => {
      ({ inputs } = job);
    });
    expect(await totals.get(id)).toMatchObject({ state: 'blocked', awaiting: 5 });

    parts.work((job) => job.data ?? undefined);
    await totals.waitForResult(id);
    expect(inputs).toEqual([undefined, values[2], values[1], 'small', 'small']);
    await totals.waitForResult(await totals.add(2, { after: [ids[0]] }));
    expect(inputs).toEqual(['small']);
  });

  test('a dead, cancelled or purged input fails all that depend on it, unless they carry on', async () => {
    const queue = await newPlace().queue();
    const [dead, cancelled, purged, fine] = await queue.addMany(jobsOf(['bad', 1, 2, 3]));
    const doomed = await queue.addMany([dead, cancelled, purged].map((id) => ({ data: 4, after: [fine, id] })));
    doomed.push(await queue.add(5, { after: [doomed[0]] }));
    const stoic = await queue.add(6, { after: [dead, cancelled, purged, fine], onInputFailure: 'continue' });
    await queue.cancel(cancelled);
    await queue.purge(purged);
    queue.work(({ data, inputs }) => (data === 'bad' ? Promise.reject(new PermanentError('no')) : `${data} ${inputs}`));
    await queue.drained();
    doomed.push(await queue.add(7, { after: [dead] }));

    const errors = await Promise.all(doomed.map(async (id) => (await queue.get(id)).error));
    const reasons = [`${dead}.*is dead`, 'is cancelled', 'was deleted', doomed[0], dead];
    expect(errors).toEqual(reasons.map((reason) => failure('INPUT_FAILED', new RegExp(reason))));
    expect(await queue.waitForResult(stoic)).toBe('6 ,,,3 ');
  });

  test('a failed flow goes on when its jobs are retried', async () => {
    const queue = await newPlace().queue();
    const first = await queue.add(1);
    const second = await queue.add(2, { after: [first], key: 'k' });
    await queue.cancel(first);
    await queue.retry(second);
    expect((await queue.get(second)).errors.length).toBe(2);

    await queue.retry(first);
    await queue.retry(second);
    expect((await queue.get(second)).state).toBe('blocked');
    queue.work(({ data, inputs }) => [data, ...inputs]);
    expect(await queue.waitForResult(second)).toEqual([2, [1]]);
  });

  test('an input is kept until it has been used', async () => {
    const clock = new ManualClock();
    const waybill = await newPlace().open({ clock });
    const [parts, totals] = [waybill.queue('parts'), waybill.queue('totals')];
    await parts.configure({ keep: { done: 0 } });
    const [input] = await parts.addMany(jobsOf(['used', 'unused']));
    const id = await totals.add(1, { after: [input] });
    parts.work((job) => job.data);
    await parts.drained();

    await clock.tickUntil(async () => (await parts.counts()).done === 1);
    expect([await parts.purge(input), await parts.purge({ state: 'done' })]).toEqual([false, 0]);
    totals.work((job) => job.inputs);
    expect(await totals.waitForResult(id)).toEqual(['used']);
    await clock.tickUntil(async () => (await parts.counts()).done === 0);
  });

  test('a whole graph is added at once or not at all', async () => {
    const waybill = await newPlace().open();
    const numbers = waybill.queue('numbers', { schema: z.number() });
    const sums = waybill.queue('sums');
    const graph = [
      { name: 'a', queue: numbers, data: 1 },
      { name: 'b', queue: 'sums', data: 10, after: ['a'] },
      { name: 'c', queue: numbers, data: 100, dedupe: { id: 'c' } },
      { queue: sums, data: 1000, after: ['b', 'c'] },
    ];
    const bad = [
      [{ queue: numbers, data: 'one' }, failure('INVALID_PAYLOAD', /item 4/)],
      [{ queue: sums, data: 1, after: ['later'] }, failure('INVALID_ARGUMENT', /'later'/)],
      [{ queue: sums, data: 1, after: [unknownId] }, failure('NOT_FOUND', /no job/)],
      [{ queue: sums, data: 1, name: 'a' }, failure('INVALID_ARGUMENT', /two items/)],
    ];
    for (const [item, error] of bad) await expect(waybill.addFlow([...graph, item])).rejects.toEqual(error);
    expect(await waybill.queues()).toEqual([]);

    const earlier = await numbers.add(200, { dedupe: { id: 'c' } });
    const ids = await waybill.addFlow(graph);
    for (const queue of [numbers, sums]) queue.work(({ data, inputs }) => inputs.reduce((sum, n) => sum + n, data));
    expect([ids[2], await sums.waitForResult(ids[3])]).toEqual([earlier, 1211]);
  });

  test('a flow is refused if a dedupe id stands for an input whose result has gone', async () => {
    const waybill = await newPlace().open();
    const queue = waybill.queue('jobs');
    const flow = [
      { name: 'a', queue, data: 1, dedupe: { id: 'a', for: 'forever' } },
      { queue, data: 2, after: ['a'] },
    ];
    queue.work(() => {});
    await queue.waitForResult((await waybill.addFlow(flow))[1]);
    await queue.purge({ state: 'done' });
    await expect(waybill.addFlow(flow)).rejects.toEqual(failure('NOT_FOUND', /releaseDedupe/));
  });

  test('adds that race with the end of their inputs are not left waiting', async () => {
    const place = newPlace();
    const [queue, ...others] = await Promise.all(range(3).map(() => place.queue()));
    for (const other of others) other.work(({ inputs }) => inputs.reduce((sum, n) => sum + n, 1), { concurrency: 4 });
    const chain = async () => {
      let id = await queue.add(1);
      for (const _ of range(19)) id = await queue.add(1, { after: [id, await queue.add(1)] });
      return queue.waitForResult(id);
    };
    expect(await Promise.all(range(8).map(chain))).toEqual(Array(8).fill(39));
  });

  test('a wide fan-in gets every result', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(-1, { after: await queue.addMany(jobsOf(range(5000))) });
    queue.work(({ data, inputs }) => (data < 0 ? inputs : data), { concurrency: 32 });
    expect(await queue.waitForResult(id)).toEqual(range(5000));
  });

  test('a failure runs down a long chain', async () => {
    const waybill = await newPlace().open();
    const links = range(150).map((n) => ({ name: `n${n}`, queue: 'jobs', data: n, after: n ? [`n${n - 1}`] : [] }));
    const ids = await waybill.addFlow(links);
    const queue = waybill.queue('jobs');
    await queue.cancel(ids[0]);
    await untilState(queue, ids.at(-1), 'dead');
    expect(await countsOf(queue)).toEqual({ cancelled: 1, dead: 149 });
  });

  test('a job with a key holds its line while it waits for its inputs', async () => {
    const waybill = await newPlace().open();
    const [queue, other] = [waybill.queue('jobs'), waybill.queue('other')];
    const input = await other.add(0);
    await queue.addMany([
      { data: 1, key: 'k', after: [input] },
      { data: 2, key: 'k' },
    ]);
    expect(await countsOf(queue)).toEqual({ blocked: 2 });
    const seen = [];
    for (const each of [queue, other]) each.work((job) => seen.push(job.data), { concurrency: 2 });
    await queue.drained();
    expect(seen).toEqual([0, 1, 2]);
  });
});

test("a token can't wait for another's job, or add to a queue outside its own by a flow", async () => {
  const place = await ServedPlace.start();
  const secret = await place.node.queue('secrets').add(1);
  const waybill = await place.open({ token: await place.tokenFor('shop', { add: ['jobs'], work: ['jobs'] }) });
  const prying = { queue: 'jobs', data: 1, after: [secret] };

  await expect(waybill.queue('jobs').add(1, { after: [secret] })).rejects.toEqual(failure('NOT_FOUND'));
  await expect(waybill.addFlow([prying])).rejects.toEqual(failure('NOT_FOUND'));
  await expect(waybill.addFlow([{ queue: 'secrets', data: 1 }])).rejects.toEqual(failure('PERMISSION_DENIED'));
  expect(await waybill.addFlow([{ queue: 'jobs', data: 1 }])).toHaveLength(1);
});
