import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { MiB } from '../support/content.js';
import { failure, range } from '../support/helpers.js';
import { onEachDatabase, onEachTarget, SqlitePlace } from '../support/targets.js';

const keysOf = async (entries) => (await Array.fromAsync(entries)).map(({ key }) => key);

async function take(changes, count) {
  const taken = [];
  while (taken.length < count) taken.push((await changes.next()).value);
  return taken.map(({ type, key, value }) => [type, key, value]);
}

onEachTarget((newPlace) => {
  test('values read back as they were put, in the order that they were put', async () => {
    const { state } = await newPlace().open();
    const values = [
      null,
      0,
      '',
      'é\0\u{10ffff}',
      { a: [1] },
      new Uint8Array(),
      Uint8Array.of(0, 255),
      'x'.repeat(5000),
    ];
    await Promise.all(values.map((value, n) => state.put(`k/${n}`, value)));
    expect(await Promise.all([...values, undefined].map((_, n) => state.get(`k/${n}`)))).toEqual([
      ...values,
      undefined,
    ]);

    const writes = [
      state.put('a', 1),
      state.putMany([
        { key: 'a', value: 2 },
        { key: 'b', value: 2 },
      ]),
      state.delete('b'),
    ];
    await Promise.all([...writes, state.deleteMatching('k/*'), state.put('k/0', 'after'), state.put('a', 3)]);
    const entries = await Array.fromAsync(state.list());
    expect(entries).toEqual([
      { key: 'a', value: 3, stamp: expect.any(String), files: {} },
      { key: 'k/0', value: 'after', stamp: expect.any(String), files: {} },
    ]);
    expect(entries[0].stamp > entries[1].stamp).toBe(true);
  });

  test('list, deleteMatching and scope follow key expressions, over many pages', async () => {
    const { state } = await newPlace().open();
    const keys = [
      'site',
      'site-x',
      'site/7',
      'site/7/@own/a',
      'site/7/a/b',
      'site/7/status',
      'site/70/status',
      'site/é/status',
    ];
    await state.putMany([...keys, ...range(2500).map((n) => `site/8/n/${n}`)].map((key) => ({ key, value: key })));
    expect(await keysOf(state.list('site/*/status'))).toEqual(['site/7/status', 'site/70/status', 'site/é/status']);
    expect(await keysOf(state.list('site/7/**'))).toEqual(['site/7', 'site/7/a/b', 'site/7/status']);
    expect(await keysOf(state.list('si$*'))).toEqual(['site', 'site-x']);
    expect(await keysOf(state.list('site/8/**'))).toHaveLength(2500);

    const scope = state.scope('site').scope('7');
    expect([await scope.get(''), await keysOf(scope.list('**')), await keysOf(scope.list('@own/*'))]).toEqual([
      'site/7',
      ['', 'a/b', 'status'],
      ['@own/a'],
    ]);
    expect(await state.deleteMatching('site/**')).toBe(2506);
    expect([await keysOf(state.list()), await scope.get('@own/a')]).toEqual([['site-x'], 'site/7/@own/a']);
  });

  test('large values come in pages that fit', async () => {
    const { state } = await newPlace().open();
    const value = new Uint8Array(MiB);
    await state.putMany(range(10).map((n) => ({ key: `big/${n}`, value })));
    expect((await Promise.all(range(10).map((n) => state.get(`big/${n}`)))).map(({ length }) => length)).toEqual(
      Array(10).fill(MiB),
    );
    expect(await keysOf(state.list())).toHaveLength(10);
  });

  test('a watch gives the present values and then each change, from any process, until it is left', async () => {
    const place = newPlace();
    const [waybill, { state: other }] = [await place.open(), await place.open()];
    await other.putMany(['w/a', 'w/b', 'x'].map((key) => ({ key, value: 1 })));
    const changes = waybill.state.watch('w/*');
    expect(await take(changes, 2)).toEqual([
      ['put', 'w/a', 1],
      ['put', 'w/b', 1],
    ]);
    await other.put('x', 2);
    await other.delete('w/a');
    await other.put('w/c', 2, { ttl: 300 });
    expect(await take(changes, 1)).toEqual([['delete', 'w/a', undefined]]);
    for (let change; change?.[0] !== 'delete'; expect(change[1]).toBe('w/c')) [change] = await take(changes, 1);

    const waiting = changes.next();
    await changes.return();
    expect(await waiting).toEqual({ done: true, value: undefined });
    const stop = new AbortController();
    const ending = Promise.allSettled([
      Array.fromAsync(waybill.state.watch('y', { signal: stop.signal })),
      Array.fromAsync(waybill.state.watch('y')),
    ]);
    stop.abort();
    await waybill.close();
    expect(await ending).toMatchObject([{ reason: failure('ABORTED') }, { value: [] }]);
  });

  test('a stale fence writes nothing', async () => {
    const { state, elections } = await newPlace().open();
    const fence = await elections.try('lead');
    await state.put('a', 1, { fence });
    await fence.resign();
    const writes = [state.put('a', 2, { fence }), state.delete('a', { fence }), state.deleteMatching('*', { fence })];
    writes.push(state.putMany([{ key: 'a', value: 2 }], { fence }));
    await Promise.all(writes.map((write) => expect(write).rejects.toEqual(failure('FENCED'))));
    expect(await state.get('a')).toBe(1);
  });

  test("an entry's files stay for as long as its value", async () => {
    const { state, blobs } = await newPlace().open();
    await state.put('model', 1, { files: { weights: Buffer.from('one') } });
    const { files } = await state.entry('model');
    await state.put('model', 2, { files: { ...files, notes: Buffer.from('two') } });
    await blobs.gc();
    expect(`${await (await Array.fromAsync(state.list()))[0].files.weights.bytes()}`).toBe('one');
    await state.put('model', 3, { files: { notes: Buffer.from('two') }, ttl: 2000 });
    expect(await blobs.stat(files.weights.id)).toBeUndefined();
    await expect.poll(() => Array.fromAsync(blobs.list())).toEqual([]);
  });
});

onEachDatabase((newPlace) => {
  test('a watch that falls behind is brought up to date, deletes too, and then no tombstone is kept', async () => {
    const [place, clock] = [newPlace(), new ManualClock()];
    const { state } = await place.open({ clock });
    const sql = await place.connect();
    const rows = async () => (await sql('select key from entries')).length;
    const entries = (value) => range(1500).map((n) => ({ key: `k/${n}`, value }));
    await state.putMany(entries(0));

    const seen = new Map();
    let changed = false;
    for await (const { key, value } of state.watch()) {
      if (key === 'end') break;
      if (value === undefined) seen.delete(key);
      else seen.set(key, value);
      if (changed) continue;
      changed = true;
      for (const value of [1, 2]) await state.putMany(entries(value));
      await state.deleteMatching('k/1$*');
      await state.put('end', true);
      await clock.advance('1h');
    }
    expect(seen).toEqual(new Map((await Array.fromAsync(state.list('k/*'))).map(({ key, value }) => [key, value])));
    await clock.tickUntil(async () => (await rows()) === seen.size + 1);
    await state.deleteMatching('**');
    expect(await rows()).toBe(0);
  });

  test('a watch that is not read for days ends with an error', async () => {
    const [place, clock] = [newPlace(), new ManualClock()];
    const { state } = await place.open({ clock });
    const sql = await place.connect();
    await state.put('a', 1);
    const changes = state.watch();
    await changes.next();
    await state.delete('a');
    await clock.advance('2d');
    await clock.tickUntil(async () => (await sql('select key from entries')).length === 0);
    await expect(changes.next()).rejects.toEqual(failure('LEASE_LOST', /Watch again/));
  });

  test('stamps rise across a restart with the clock set back, and an entry expires on time', async () => {
    const place = newPlace();
    const first = await place.open({ clock: new ManualClock(Date.UTC(2031, 0)) });
    await first.state.put('a', 1);
    await first.close();

    const clock = new ManualClock(Date.UTC(2030, 0));
    const { state } = await place.open({ clock });
    await state.put('b', 1, { ttl: '1h' });
    expect((await state.entry('b')).stamp > (await state.entry('a')).stamp).toBe(true);
    await clock.advance('59m');
    expect(await state.entry('b')).toMatchObject({ expiresAt: new Date(Date.UTC(2030, 0, 1, 1)) });
    await clock.advance('1m');
    expect([await state.get('b'), await keysOf(state.list())]).toEqual([undefined, ['a']]);
  });
});

test('bad keys and values are refused, and nothing is stored', async () => {
  const { state } = await new SqlitePlace().open();
  for (const key of ['a/*', 'a/**', 'a$*', '', '/a', 'a//b', 'a?', 'a\0', '\ud800', 'x'.repeat(1025), 7]) {
    const calls = [
      state.put(key, 1),
      state.get(key),
      state.delete(key),
      state.putMany([
        { key: 'ok', value: 1 },
        { key, value: 1 },
      ]),
    ];
    await Promise.all(
      calls.map((call) => expect(call).rejects.toEqual(failure('INVALID_ARGUMENT', /not a valid key/))),
    );
  }
  await expect(state.put('a', undefined)).rejects.toEqual(failure('INVALID_PAYLOAD'));
  await expect(state.put('a', new Uint8Array(MiB + 1))).rejects.toEqual(failure('TOO_LARGE'));
  await expect(state.putMany([{ key: 'a', value: 1, expires: 1 }])).rejects.toEqual(
    failure('INVALID_ARGUMENT', /expires/),
  );
  await expect(state.deleteMatching()).rejects.toEqual(failure('INVALID_ARGUMENT'));
  expect(await Array.fromAsync(state.list())).toEqual([]);
});
