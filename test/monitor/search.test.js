import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { failure, jobsOf, range } from '../support/helpers.js';
import { monitored, workOff } from '../support/monitor.js';
import { onEachDatabase } from '../support/targets.js';

async function findAll(ask, request) {
  const found = [];
  for (let after = []; ;) {
    const { jobs, next } = await ask('SearchJobs', { queue: 'jobs', state: 'waiting', take: 200, ...request, after });
    found.push(...jobs);
    if (next.length === 0) return found;
    after = next;
  }
}

const idsOf = (jobs) => jobs.map(({ id }) => id);

onEachDatabase((emptyPlace) => {
  test('a search looks in payloads, keys, ids and errors, and takes its text as it is', async () => {
    const { node, ask } = await monitored(emptyPlace());
    const queue = node.queue('jobs');
    const [plain, long, keyed, marks] = await queue.addMany([
      { data: { city: 'Zürich' } },
      { data: `${'x'.repeat(5000)} needle` },
      { data: new Uint8Array(3), key: 'Customer-7' },
      { data: "100%_! it's" },
      { data: `${'x'.repeat(70_000)} needle` },
    ]);
    await node.queue('other').add('needle');
    const expected = [
      ['zürich', [plain]],
      ['"city": "Z', [plain]],
      ['NEEDLE', [long]],
      ['customer-7', [keyed]],
      [keyed.slice(-12), [keyed]],
      ...['%', '_', '!', "'"].map((text) => [text, [marks]]),
      ['\\', []],
      [keyed.slice(-7), []],
    ];
    for (const [text, ids] of expected) expect(idsOf(await findAll(ask, { text })), text).toEqual(ids);

    await workOff(queue, ({ id }) => id === plain && Promise.reject(new PermanentError('no "users" table\0')));
    expect(await findAll(ask, { state: 'dead', text: 'no "users"' })).toMatchObject([
      { id: plain, data: '{"city":"Zürich"}', error: 'PermanentError: no "users" table\0', attempt: 1 },
    ]);
    expect((await findAll(ask, { state: 'done', text: 'needle' }))[0].data).toHaveLength(200);
  });

  test('pages miss nothing and repeat nothing, with ended jobs newest first', async () => {
    const { node, ask } = await monitored(emptyPlace());
    const queue = node.queue('jobs');
    const ids = await queue.addMany(jobsOf(range(1200).map((n) => (n % 50 === 49 ? 'rare' : 'usual'))));
    const rare = ids.filter((_, n) => n % 50 === 49);

    expect(idsOf(await findAll(ask, {}))).toEqual(ids);
    expect(idsOf(await findAll(ask, { text: 'rare', take: 5 }))).toEqual(rare);
    await queue.cancel({ state: 'waiting' });
    expect(idsOf(await findAll(ask, { state: 'cancelled' }))).toEqual(ids.toReversed());
    expect(idsOf(await findAll(ask, { state: 'cancelled', text: 'rare' }))).toEqual(rare.toReversed());
  });

  test('a job is found by its id, with its inputs and dependants a page at a time', async () => {
    const { node, ask } = await monitored(emptyPlace());
    const parts = await node.queue('parts').addMany(jobsOf(range(60)));
    const id = await node.queue('whole').add('sum', { after: parts });

    expect(await ask('LocateJob', { id })).toEqual({ queue: 'whole' });
    const pages = await Promise.all([0, 50].map((from) => ask('ListRelatives', { queue: 'whole', id, from })));
    expect(pages.map(({ more }) => more)).toEqual([true, false]);
    expect(pages.flatMap(({ jobs }) => idsOf(jobs))).toEqual(parts);
    const { jobs } = await ask('ListRelatives', { queue: 'parts', id: parts[7], dependants: true });
    expect(jobs).toMatchObject([{ id, queue: 'whole', state: 'blocked' }]);
  });
});

test('bad requests are refused with their reason', async () => {
  const { ask } = await monitored();
  const search = { queue: 'jobs', state: 'dead', take: 1 };
  for (const [method, request, reason] of [
    ['SearchJobs', { ...search, take: 0 }, /take is from 1 to 200/],
    ['SearchJobs', { ...search, state: 'constructor' }, /A state is one of/],
    ['SearchJobs', { ...search, text: 'a\0' }, /not a valid search/],
    ['SearchJobs', { ...search, text: 'a'.repeat(2000) }, /not a valid search/],
    ['ReadHistory', { span: 'toString' }, /A span is one of 15m, 2h, 24h, 14d/],
    ['ListTimetable', { queue: 'a*' }, /not a valid queue/],
    ['LocateJob', { id: '7' }, /UUID/],
    ['ListOwnedKeys', { pool: '#sticky/jobs', worker: '1' }, /not a valid pool/],
  ]) {
    await expect(ask(method, request), method).rejects.toEqual(failure('INVALID_ARGUMENT', reason));
  }
});
