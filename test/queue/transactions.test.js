import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { countsOf, failure, jobsOf, range } from '../support/helpers.js';
import { has, PostgresPlace, ServedPlace, SqlitePlace } from '../support/targets.js';

describe.skipIf(!has.postgres)('on PostgreSQL', () => {
  async function begin() {
    const place = new PostgresPlace();
    const waybill = await place.open();
    const tx = new pg.Client(place.url).on('error', () => {});
    await tx.connect();
    onTestFinished(() => tx.end());
    await tx.query('begin');
    return { place, waybill, queue: waybill.queue('jobs'), tx };
  }

  test('a job exists only if its transaction commits, and a notice goes out then', async () => {
    const { place, queue, tx } = await begin();
    const notices = [];
    await tx.query(`commit; listen ${place.options.schema}; commit; begin`);
    tx.on('notification', ({ payload }) => notices.push(payload));
    await queue.add('undone', { tx });
    await tx.query('rollback; begin');

    const values = ['small', 'x'.repeat(5000), new Uint8Array([1])];
    const ids = await Promise.all([queue.add(values[0], { tx }), queue.addMany(jobsOf(values.slice(1)), { tx })]);
    expect([await countsOf(queue), notices]).toEqual([{}, []]);
    await tx.query('commit');
    await expect.poll(() => notices).toEqual(['ready:jobs']);
    queue.work((job) => job.data);
    expect(await Promise.all(ids.flat().map((id) => queue.waitForResult(id)))).toEqual(values);
  });

  test('keys, dedupe, debounce and flows follow the same rule, through anything with query()', async () => {
    const { waybill, queue, tx: client } = await begin();
    const tx = { query: (text, values) => client.query(text, values) };
    const first = await queue.add(0, { dedupe: { id: 'a' } });
    const debounced = await queue.add('old', { debounce: { id: 'b', delay: '1h' } });
    const items = [
      { data: 'repeat', dedupe: { id: 'a' } },
      { data: 3, debounce: { id: 'b', delay: 0 } },
      { name: 'one', data: 1, key: 'k', after: [first] },
      { data: 2, key: 'k', after: ['one'] },
    ];
    const ids = await waybill.addFlow(items.map((item) => ({ ...item, queue, tx })));
    await client.query('commit');

    queue.work(({ data, inputs }) => [data, ...inputs]);
    expect(ids.slice(0, 2)).toEqual([first, debounced]);
    expect([await queue.waitForResult(debounced), await queue.waitForResult(ids[3])]).toEqual([[3], [2, [1, [0]]]]);
  });

  test('an open transaction holds up neither other adds nor the jobs of its key', async () => {
    const { queue, tx } = await begin();
    queue.work((job) => job.data);
    const held = await queue.add('held', { tx, key: 'k' });
    for (const n of range(3)) expect(await queue.waitForResult(await queue.add(n, { key: 'k' }))).toBe(n);
    await tx.query('commit');
    expect(await queue.waitForResult(held)).toBe('held');
  });

  test("a write of Waybill's gives way in a deadlock, so the application's transaction goes on", async () => {
    const { queue, tx } = await begin();
    const [a, b] = ['a', 'b'].map((id) => ({ data: 1, dedupe: { id } }));
    const [idOfB] = await queue.addMany([b], { tx });
    const both = queue.addMany([a, b]);
    // Past the server's one check of the add that waits, after which it would fail ours.
    await sleep(1200);
    const [idOfA] = await queue.addMany([a], { tx });
    await tx.query('commit');
    expect(await both).toEqual([idOfA, idOfB]);
  });

  test('an add that is refused leaves the transaction as it was', async () => {
    const { queue, tx } = await begin();
    await queue.add('kept', { tx });
    const refused = [
      { data: 1, dedupe: { id: 'a' } },
      { data: 2, after: ['019b7e3c-52a1-7c4e-9d10-6f2b8a41c000'] },
    ];
    await expect(queue.addMany(refused, { tx })).rejects.toEqual(failure('NOT_FOUND'));
    await tx.query('commit');
    expect([await countsOf(queue), await queue.releaseDedupe('a')]).toEqual([{ waiting: 1 }, false]);
  });

  test('a pool, or a client with no transaction, is refused', async () => {
    const { place, queue, tx } = await begin();
    const pool = new pg.Pool({ connectionString: place.url });
    await tx.query('commit');
    for (const given of [tx, pool])
      await expect(queue.add(1, { tx: given })).rejects.toEqual(failure('INVALID_ARGUMENT', /BEGIN/));
    await pool.end();
    expect(await countsOf(queue)).toEqual({});
  });
});

test('on other targets tx is a clear error', async () => {
  for (const place of [new SqlitePlace(), await ServedPlace.start()]) {
    const queue = await place.queue();
    await expect(queue.add(1, { tx: { query() {} } })).rejects.toEqual(failure('INVALID_ARGUMENT', /postgres:\/\//));
    expect(await countsOf(queue)).toEqual({});
  }
});
