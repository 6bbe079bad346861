import { hash, randomBytes, randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { dial } from '../../dist/engine/dial.js';
import { WaybillError } from '../../dist/index.js';
import { Connection, protocolVersion } from '../../dist/links/wire/connection.js';
import { noise, tablesInUse } from '../support/content.js';
import { countsOf, failure, never, range } from '../support/helpers.js';
import { contentOf, linkTo } from '../support/links.js';
import { inline, startHub, startSite } from '../support/nodes.js';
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

test("a site's token can neither read nor alter another site's jobs, results or blobs", async () => {
  const [hub, honest] = [await ServedPlace.start(undefined, {}, { ...inline, busyTimeout: 500 }), await startSite()];
  const allow = (name) => ({ add: ['jobs'], work: [`for/${name}`], read: [`${name}/**`], write: [`${name}/**`] });
  const [secret, order] = [noise(1, 200_000), noise(2, 200_000)];
  const pulled = await hub.node.queue('for/a').add('order', { files: { f: order } });
  const sent = await honest.queue('jobs').add('private', { files: { f: secret } });
  await honest.state.put('a/file', 1, { files: { f: secret } });
  const link = await linkTo(honest, hub, {
    token: await hub.tokenFor('a', allow('a')),
    forward: ['jobs'],
    pull: ['for/a'],
  });
  await link.synced();
  await (await hub.node.state.entry('a/file')).files.f.bytes();
  const [{ node }] = await hub.node.links.list();
  await link.close();
  const idOf = async (queue, id) => (await hub.node.queue(queue).get(id)).files.f.id;
  const [blob, orderBlob] = [await idOf('jobs', sent), await idOf('for/a', pulled)];

  const token = await hub.tokenFor('b', allow('b'));
  async function intruder() {
    const connection = connect(hub, token);
    const missing = () => Promise.reject(new WaybillError('NOT_FOUND', 'I only know its id.'));
    Object.assign(connection.handlers, { recipe: missing, chunks: missing, seek: async () => ({ signposts: [] }) });
    const welcome = await connection.call('hello', {
      ...greeting(),
      node,
      instance,
      forward: ['jobs'],
      pull: ['for/a', 'for/b'],
    });
    expect(welcome.pull).toEqual(['for/b']);
    return connection;
  }
  const instance = randomUUID();
  const peer = await intruder();
  const ticket = { id: sent, ticket: 1, round: 5 };
  expect(await peer.call('inquire', { jobs: [ticket], cancel: true })).toEqual({ lacking: [sent], refused: [] });
  const again = await peer.call('forward', { queue: 'jobs', now: Date.now(), jobs: [{ ...ticket, json: '"mine"' }] });
  expect(again.jobs[0].failures[0].error).toMatch(/ALREADY_EXISTS/);
  await peer.call('return', { jobs: [{ id: pulled, round: 0, state: 'done', json: '"forged"' }] });

  const files = { items: [{ name: 'f', id: blob, size: secret.length }] };
  await peer.call('push', {
    now: Date.now(),
    entries: [{ key: 'b/file', json: '1', stamp: Date.now() * 1024, node, files }],
  });
  const claims = [
    { blob },
    { blob, job: sent },
    { blob: orderBlob, job: pulled },
    { blob, key: 'a/file' },
    { blob, key: 'b/file' },
  ];
  for (const claim of claims) {
    expect((await peer.call('seek', { claim, passed: [node] })).size).toBeUndefined();
    for (const method of ['recipe', 'chunks'])
      await expect(peer.call(method, { claim, length: 1000 })).rejects.toEqual(failure('NOT_FOUND'));
  }
  expect((await peer.call('seek', { claim: { blob, key: 'a/file' } })).signposts).toEqual([]);
  const own = randomUUID();
  const { results } = await peer.call('prepare', { cargo: [{ job: own, queue: 'jobs', files }] });
  expect(results[0].refusal.code).toBe('NOT_FOUND');
  const claimed = peer.call('forward', {
    queue: 'jobs',
    now: Date.now(),
    jobs: [{ id: own, ticket: 2, json: '1', files }],
  });
  await expect(claimed).rejects.toEqual(failure('UNAVAILABLE', /no blob/));

  expect(await hub.node.queue('jobs').get(sent)).toMatchObject({ state: 'waiting', data: 'private', origin: 'a' });
  expect((await hub.node.queue('for/a').get(pulled)).state).toBe('forwarded');
  const client = await hub.open({ ...inline, token });
  expect([await client.queue('jobs').get(sent), await client.blobs.stat(blob)]).toEqual([undefined, undefined]);
  expect((await hub.http('GET', `/v1/blobs/${blob}`, { token })).status).toBeGreaterThanOrEqual(404);
});

test('a malformed job, outcome or file from a peer is refused, and stores nothing', async () => {
  const hub = await startHub();
  const token = await hub.tokenFor('peer', { add: ['jobs'] });
  const job = { id: randomUUID(), ticket: 1, json: '1' };
  const forward = (jobs, queue = 'jobs') => ['forward', { queue, now: Date.now(), jobs }];
  const calls = [
    ...[
      { id: 'x' },
      { json: '{' },
      { json: undefined },
      { runAt: Number.NaN },
      { key: '' },
      { settings: { attempts: 0 } },
    ].map((fields) => forward([{ ...job, ...fields }])),
    forward([job, job]),
    forward([job], 'a/*'),
    ['return', { jobs: [{ id: job.id, state: 'running' }] }],
    ['return', { jobs: [{ id: job.id, state: 'dead', failures: [{ error: '7' }] }] }],
    ['inquire', { jobs: [{ id: "'" }] }],
  ];
  for (const [method, request] of calls) {
    const peer = connect(hub, token);
    await peer.call('hello', greeting());
    await expect(peer.call(method, request)).rejects.toEqual(
      expect.objectContaining({ code: expect.stringMatching(/^INVALID_/) }),
    );
  }

  const liar = connect(hub, token);
  const recipe = Buffer.concat([hash('sha256', 'true', 'buffer'), Buffer.of(0, 0, 0, 4)]);
  liar.handlers.chunks = async () => ({ recipe, data: Buffer.from('fake'), lengths: [4], codecs: [0] });
  await liar.call('hello', greeting());
  const files = { items: [{ name: 'f', id: hash('sha256', recipe), size: 4 }] };
  expect((await liar.call('prepare', { cargo: [{ job: job.id, queue: 'jobs', files }] })).results[0].refusal.code).toBe(
    'DAMAGED',
  );
  expect([await countsOf(hub.node.queue('jobs')), await tablesInUse(hub)]).toEqual([{}, []]);
});
