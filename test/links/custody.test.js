import { expect, test } from 'vitest';
import { flipBit, MiB, noise, packsOf, sha256 } from '../support/content.js';
import { failure, range } from '../support/helpers.js';
import { linkTo, SkewedClock } from '../support/links.js';
import { cutAfter, inline, meter, startHub, startSite, visit } from '../support/nodes.js';
import { cli } from '../support/processes.js';
import { onEachDatabase, ServedPlace } from '../support/targets.js';

const as = (role, rest) => ({ replication: { role, ...rest } });
const share = (node, key, bytes) => node.state.put(key, 1, { files: { f: bytes } });
const read = async (node, key) => sha256(await (await node.state.entry(key)).files.f.bytes());
const idOf = async (site) => (await (await site.place.connect())('select id from state_node'))[0].id;

/** For each key, what the node has of its file. */
async function holdingsOf(node) {
  const blobs = await Array.fromAsync(node.links.blobs());
  return Object.fromEntries(
    blobs.map(({ key, held, custody }) => [key, custody ? 'custody' : held ? 'cached' : 'elsewhere']),
  );
}

onEachDatabase((newPlace) => {
  test("a key's file is fetched when it is read, by any process, through a hub that lacks it too", async () => {
    const [hub, writer, reader] = [await startHub(newPlace()), await startSite(), await startSite(newPlace())];
    let cuts = 0;
    const way = await meter(
      hub,
      cutAfter(
        () => MiB,
        () => cuts++,
      ),
    );
    await share(writer, 'model', noise(1, 3 * MiB));
    await (await linkTo(writer, hub)).synced();
    await (await linkTo(reader, way, { token: await hub.tokenFor('reader', { read: ['model'] }) })).synced();
    expect([await holdingsOf(hub.node), await holdingsOf(reader)]).toEqual([
      { model: 'elsewhere' },
      { model: 'elsewhere' },
    ]);
    expect((await Array.fromAsync(reader.links.blobs()))[0].signposts).toMatchObject([{ node: await idOf(writer) }]);

    expect(await read(await startSite(reader.place), 'model')).toBe(sha256(noise(1, 3 * MiB)));
    expect(cuts).toBeGreaterThan(1);
    const holdings = await Promise.all([writer, hub.node, reader].map(holdingsOf));
    expect(holdings.map(({ model }) => model)).toEqual(['custody', 'cached', 'cached']);
  });

  test('a server fetches all that its keys refer to, and a leaf then evicts the least recently used', async () => {
    const clock = new SkewedClock();
    const server = await startHub(newPlace(), as('server'));
    const leaf = await startSite(newPlace(), { clock, ...as('leaf', { quota: '3.5 MiB' }) });
    const kept = await leaf.blobs.put(noise('kept', MiB));
    await share(leaf, 'site/kept', kept);
    await share(leaf, 'private', noise('private', MiB));
    for (const n of range(3)) await share(leaf, `site/${n}`, noise(n, MiB));
    clock.offsetMs += 5000;
    await read(leaf, 'site/0');
    clock.offsetMs += 5000;

    const token = await server.tokenFor('leaf', { write: ['site/**'] });
    await (await linkTo(leaf, server, { token, state: ['site/**'] })).synced();
    expect(Object.values(await holdingsOf(server.node))).toEqual(range(4).map(() => 'custody'));
    await expect
      .poll(async () => Object.values(await holdingsOf(leaf)).filter((each) => each === 'elsewhere'))
      .toHaveLength(2);
    expect(await holdingsOf(leaf)).toMatchObject({ private: 'custody', 'site/kept': 'cached' });

    const evicted = Object.entries(await holdingsOf(leaf)).find(([, holding]) => holding === 'elsewhere')[0];
    expect(await read(leaf, evicted)).toBe(sha256(noise(evicted.at(-1), MiB)));
  });
});

test("a key's file that is elsewhere can be passed on, unless it is over the quota", async () => {
  const [hub, site] = [await startHub(), await startSite(undefined, as('normal', { quota: 100_000 }))];
  await hub.node.state.put('files', 1, { files: { small: noise(1, 100), large: noise(2, 200_000) } });
  await (await linkTo(site, hub)).synced();
  const { small, large } = (await site.state.entry('files')).files;
  await share(site, 'copy', small);
  expect(await holdingsOf(site)).toMatchObject({ copy: 'custody' });
  await expect(large.bytes()).rejects.toEqual(failure('TOO_LARGE', /quota/));
});

test('eviction goes by last use', async () => {
  const clock = new SkewedClock();
  const [server, leaf] = [
    await startHub(undefined, as('server')),
    await startSite(undefined, { clock, ...as('leaf', { quota: '2.5 MiB' }) }),
  ];
  for (const n of range(3)) await share(server.node, `model/${n}`, noise(n, MiB));
  await (await linkTo(leaf, server)).synced();
  for (const n of [0, 1, 0, 2]) {
    await read(leaf, `model/${n}`);
    clock.offsetMs += 4000;
  }
  await expect
    .poll(() => holdingsOf(leaf))
    .toEqual({ 'model/0': 'cached', 'model/1': 'elsewhere', 'model/2': 'cached' });
});

test('custody moves up a chain, signposts prefer servers, and forgetting a peer clears them', async () => {
  const [server, relay, leaf] = [
    await startHub(undefined, as('server')),
    await startHub(),
    await startSite(undefined, as('leaf')),
  ];
  await share(leaf, 'scan', noise(1, 100_000));
  await (await linkTo(leaf, relay)).synced();
  expect(await holdingsOf(leaf)).toEqual({ scan: 'custody' });
  const up = await linkTo(relay.node, server);
  await up.synced();
  const holdings = () =>
    Promise.all([leaf, relay.node, server.node].map(async (node) => (await holdingsOf(node)).scan));
  await expect.poll(holdings).toEqual(['cached', 'cached', 'custody']);

  const where = async () => JSON.parse((await cli(relay.behind, ['blobs', 'where', '--json'])).stdout)[0];
  expect((await where()).signposts.map(({ role }) => role)).toEqual(['server', 'leaf']);
  expect((await relay.node.links.list()).map(({ role }) => role).sort()).toEqual(['leaf', 'server']);
  await up.close();
  await relay.node.links.forget(server.url);
  expect(await where()).toMatchObject({ custody: true, signposts: [{ node: await idOf(leaf) }] });
});

test("a leaf takes custody back when another node answers in its server's place", async () => {
  const [server, leaf] = [await startHub(undefined, as('server')), await startSite(undefined, as('leaf'))];
  await share(leaf, 'scan', noise(1, 1000));
  await visit(leaf, server, { state: ['**'] });
  expect(await holdingsOf(leaf)).toEqual({ scan: 'cached' });
  await server.server.close();
  const empty = await ServedPlace.start(undefined, { grpc: new URL(server.url).host, http: false }, inline);
  await visit(leaf, empty, { state: ['**'] });
  await expect.poll(() => holdingsOf(leaf)).toEqual({ scan: 'custody' });
});

test("a site that may only read can't end the hub's custody by calling itself a server", async () => {
  const [hub, site] = [await startHub(), await startSite(undefined, as('server'))];
  await share(hub.node, 'config', noise(1, 1000));
  await (await linkTo(site, hub, { token: await hub.tokenFor('site', { read: ['**'] }) })).synced();
  expect([await holdingsOf(site), await holdingsOf(hub.node)]).toEqual([{ config: 'custody' }, { config: 'custody' }]);
});

test('a damaged chunk heals from a peer, and a blob that no peer has is a clear error', async () => {
  const [hub, site] = [await startHub(undefined, as('server')), await startSite(undefined, { busyTimeout: 500 })];
  const way = await meter(hub);
  await share(site, 'scan', noise(1, 4 * MiB));
  const link = await linkTo(site, way);
  await link.synced();
  flipBit(packsOf(site.place)[0], MiB);
  expect(await way.during(async () => expect(await read(site, 'scan')).toBe(sha256(noise(1, 4 * MiB))))).toBeLessThan(
    300_000,
  );
  expect((await site.blobs.verify()).damaged).toEqual([]);

  const { id } = await hub.node.blobs.put(Buffer.from('known by its id alone'));
  expect(String(await site.blobs.bytes(id))).toBe('known by its id alone');
  await expect(site.blobs.bytes('0'.repeat(64))).rejects.toEqual(failure('NOT_FOUND'));

  const gone = await startSite();
  const plain = await startHub();
  await share(gone, 'lost', noise(2, 10));
  const first = await linkTo(gone, plain);
  await first.synced();
  await (await linkTo(site, plain, { state: ['lost'] })).synced();
  await first.close();
  await expect(read(site, 'lost')).rejects.toEqual(failure('UNAVAILABLE', /not on this node/));
});
