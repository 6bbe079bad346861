import { randomBytes, randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { dial } from '../../dist/engine/dial.js';
import { Connection, protocolVersion } from '../../dist/links/wire/connection.js';
import { failure, never, range } from '../support/helpers.js';
import { contentOf, linkTo } from '../support/links.js';
import { ServedPlace, SqlitePlace } from '../support/targets.js';

const malformed = failure('INVALID_ARGUMENT');

/** A link's connection whose calls, or else whose raw `frames`, the test makes. */
function connect(hub, token, frames) {
  const [connection, hangUp] = [new Connection(), new AbortController()];
  connection.handlers = { ping: async () => ({ now: Date.now() }) };
  onTestFinished(() => connection.end(hangUp.abort()));
  async function* given() {
    yield* frames;
    await never();
  }
  const listening = connection.listen(
    dial({ url: hub.url, token }, frames ? given() : connection.frames(), hangUp.signal),
  );
  return Object.assign(connection, { ending: listening.then(() => connection.signal.reason) });
}

const greeting = () => {
  const node = randomBytes(8).toString('hex');
  return {
    version: protocolVersion,
    node,
    instance: randomUUID(),
    state: ['**'],
    bucketMs: 60_000,
  };
};

test('a malformed or oversized message ends that exchange, and nothing else', async () => {
  const hub = await ServedPlace.start();
  const site = await new SqlitePlace().open({ thread: false });
  const link = await linkTo(site, hub);
  await link.synced();
  const token = await hub.tokenFor('peer', { write: ['open/**'] });

  const frame = (fields) => [{ call: 1, method: 'hello', body: new Uint8Array(), size: 0, ...fields }];
  const raw = [
    [frame({ body: Buffer.from('ffffffff', 'hex') }), malformed],
    [frame({ body: randomBytes(100), size: 1000 }), malformed],
    [frame({ method: 'constructor' }), malformed],
    [frame({ method: 'push' }), malformed],
    [frame({ method: '' }), malformed],
    [frame({ size: 2 ** 31 }), failure('TOO_LARGE')],
    [frame({ body: new Uint8Array(10 * 1024 * 1024) }), failure('TOO_LARGE')],
  ];
  for (const [frames, refusal] of raw) expect(await connect(hub, token, frames).ending).toEqual(refusal);

  await expect(connect(hub, token).call('hello', { ...greeting(), version: 99 })).rejects.toEqual(
    failure('LINK_REFUSED', /Upgrade/),
  );

  const good = { key: 'open/a', json: '1', stamp: Date.now() * 1024, node: '0'.repeat(16) };
  const push = (fields) => [
    'push',
    {
      now: Date.now(),
      entries: [
        { ...good, key: 'open/b' },
        { ...good, ...fields },
      ],
    },
  ];
  const open = (fields) => ['open', { channel: 0, bounds: [0, 1], salt: '0'.repeat(32), ...fields }];
  const calls = [
    ...[{ key: 'closed/a' }, { key: 'open/*' }, { stamp: Number.NaN }, { stamp: 2 ** 53 - 1 }, { node: 'x' }].map(push),
    ...[{ json: '{' }, { expiresAt: 0.5 }, { files: { items: [{ name: '../x', id: '0'.repeat(64), size: 1 }] } }].map(
      push,
    ),
    ...[{ channel: 5 }, { bounds: [2, 1] }, { bounds: [0, Number.NaN] }, { salt: '' }].map(open),
    ['digest', { now: Date.now(), sums: randomBytes(5) }],
    ['narrow', {}],
    ['hello', greeting()],
  ];
  for (const [name, request] of calls) {
    const connection = connect(hub, token);
    await connection.call('hello', greeting());
    await expect(connection.call(name, request), name).rejects.toMatchObject({
      code: expect.stringMatching(/^INVALID_/),
    });
  }

  const honest = connect(hub, token);
  await honest.call('hello', greeting());
  await Promise.all(range(100).map(() => honest.call('push', { now: Date.now(), entries: [good] })));
  await link.synced();
  expect([await contentOf(site), (await link.status()).lastError]).toEqual([{ 'open/a': 1 }, undefined]);
  expect(hub.behind.errors.filter(({ code }) => code === 'INTERNAL')).toEqual([]);
});

test("one token can't hold up another's link, take its node's id, or make every write costly", async () => {
  const hub = await ServedPlace.start();
  await hub.node.state.put('a', 1);
  const [site, token] = [await new SqlitePlace().open({ thread: false }), await hub.tokenFor('peer', { read: ['**'] })];
  const first = await linkTo(site, hub);
  await first.synced();
  await first.close();
  const [{ node }] = await hub.node.links.list();

  for (const n of range(9)) {
    const connection = connect(hub, token);
    await connection.call('hello', n === 0 ? { ...greeting(), node } : greeting());
    connection.call('open', { channel: 0, bounds: [0, 1], salt: '0'.repeat(32) }).catch(() => {});
  }
  await hub.node.state.put('b', 1);
  await (await linkTo(site, hub)).synced({ timeout: '8s' });
  expect(await contentOf(site)).toEqual({ a: 1, b: 1 });

  const costly = (n) =>
    connect(hub, token).call('hello', { ...greeting(), state: range(20).map((m) => `**/${n}-${m}`) });
  await costly(1);
  await expect(costly(2)).rejects.toEqual(failure('LINK_REFUSED', /Forget its old links/));
});
