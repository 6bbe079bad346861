import { cpSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { failure, range } from '../support/helpers.js';
import { contentOf, entriesOf, linkTo, SkewedClock } from '../support/links.js';
import { inline, startHub, startSite, visit } from '../support/nodes.js';
import { freePort } from '../support/ports.js';
import { startProxy } from '../support/proxy.js';
import { onEachDatabase, onEachTarget, ServedPlace, SqlitePlace } from '../support/targets.js';

const quick = { ...inline, replication: { digestInterval: 50 } };

onEachTarget((newPlace) => {
  test('a link brings two nodes together, pushes changes both ways, and catches up after a break', async () => {
    const [hub, place] = [await startHub(), newPlace()];
    const site = await place.open({ replication: { digestInterval: '1h' } });
    await site.state.putMany(entriesOf(['both', 'site', 'gone'], 'site'));
    await sleep(10);
    await hub.node.state.putMany(entriesOf(['both', 'hub'], Uint8Array.of(1)));
    const link = await linkTo(site, hub);
    await link.synced();
    expect(await contentOf(site)).toEqual({
      both: Uint8Array.of(1),
      hub: Uint8Array.of(1),
      site: 'site',
      gone: 'site',
    });
    expect(await contentOf(hub.node)).toEqual(await contentOf(site));

    await Promise.all([site.state.put('up', 1), hub.node.state.put('down', 1)]);
    await expect.poll(() => Promise.all([hub.node.state.get('up'), site.state.get('down')])).toEqual([1, 1]);
    expect(await hub.node.links.list()).toMatchObject([
      { name: 'admin', direction: 'in', connected: true, lastSeenAt: expect.any(Date) },
    ]);

    await link.close();
    await expect(link.synced()).rejects.toEqual(failure('CLOSED'));
    await Promise.all([site.state.delete('gone'), hub.node.state.put('site', 'hub')]);
    const again = await linkTo(site, hub);
    await again.synced();
    for (const { state } of [site, hub.node])
      expect([await state.get('gone'), await state.get('site')]).toEqual([undefined, 'hub']);
    const positive = expect.toSatisfy((bytes) => bytes > 0);
    expect(await again.status()).toEqual({
      connected: true,
      pending: 0,
      bytesSent: positive,
      bytesReceived: positive,
      lastError: undefined,
    });
    expect([...place.errors, ...hub.behind.errors]).toEqual([]);
  });
});

onEachDatabase((newPlace) => {
  test('only what the link names and its token allows goes over, and only that way', async () => {
    const [hub, place] = [await startHub(newPlace()), new SqlitePlace()];
    const site = await place.open(quick);
    const token = await hub.tokenFor('shop-7', { read: ['config/**', 'news/*'], write: ['site/7/**'] });
    const keys = (whose) => ['config', 'news', 'site/7', 'site/8', 'config/@own'].map((area) => `${area}/${whose}`);
    await hub.node.state.putMany(entriesOf(keys('hub'), 1));
    await site.state.putMany(entriesOf(keys('site'), 1));
    const link = await linkTo(site, hub, { token, state: ['config/**', 'site/**', 'other'] });
    await link.synced();
    await Promise.all([
      hub.node.state.putMany(entriesOf(keys('live'), 1)),
      site.state.putMany(entriesOf(keys('later'), 1)),
    ]);
    await link.synced();

    const from = async (node, ...whose) =>
      Object.keys(await contentOf(node)).filter((key) => whose.includes(key.split('/').at(-1)));
    expect(await from(site, 'hub', 'live')).toEqual(['config/hub', 'config/live']);
    expect(await from(hub.node, 'site', 'later')).toEqual(['site/7/later', 'site/7/site']);
    expect([await site.state.get('config/@own/hub'), place.errors]).toEqual([
      undefined,
      [failure('PERMISSION_DENIED', /'other'/)],
    ]);

    // The digests now differ for good, which must cost nothing more.
    await link.synced();
    const traffic = async () => link.status().then(({ bytesSent, bytesReceived }) => bytesSent + bytesReceived);
    const before = await traffic();
    const startedAt = performance.now();
    await sleep(500);
    expect(((await traffic()) - before) / (2 + (performance.now() - startedAt) / 50)).toBeLessThan(300);

    await hub.node.tokens.revoke('shop-7');
    await expect(link.synced()).rejects.toEqual(failure('UNAUTHENTICATED'));
    expect(await link.status()).toMatchObject({ connected: false, lastError: failure('UNAUTHENTICATED') });
    expect([await hub.node.links.forget('shop-7'), await hub.node.links.list()]).toEqual([true, []]);
    expect(await (await hub.connect())('select * from state_digests')).toEqual([]);
  });

  test("of a node's processes one runs the link, and another takes over", async () => {
    const [hub, place] = [await startHub(), newPlace()];
    const [one, other] = [await place.open(inline), await place.open(inline)];
    await (await linkTo(one, hub)).synced();
    const standby = await linkTo(other, hub);
    await other.state.put('a', 1);
    await standby.synced();
    expect([await hub.node.state.get('a'), (await standby.status()).connected]).toEqual([1, true]);

    await one.close();
    await other.state.put('a', 2);
    await standby.synced();
    expect([await hub.node.state.get('a'), place.errors, hub.behind.errors]).toEqual([2, [], []]);
  });

  test('old differences are found among many keys, at a small cost', async () => {
    const clock = new SkewedClock(-400 * 86_400_000);
    const [hub, place] = [await startHub(newPlace(), { clock }), new SqlitePlace()];
    const site = await place.open({ clock, lease: '1d' });
    const [here, there] = [{}, {}];
    async function writeOverMonths(write) {
      for (clock.offsetMs = -400 * 86_400_000; clock.offsetMs < 0; clock.offsetMs += 40 * 86_400_000)
        await write(clock.offsetMs);
    }
    await writeOverMonths(async (at) => {
      await hub.node.state.putMany(
        entriesOf(
          range(1500).map((n) => `shared/${at}/${n}`),
          'x',
        ),
      );
      await hub.node.state.put(`hub/${at}`, 1);
      await site.state.put(`site/${at}`, 1);
      [here[`hub/${at}`], there[`site/${at}`]] = [1, 1];
    });
    const first = await linkTo(site, hub, { state: ['shared/**'] });
    await first.synced();
    await first.close();

    const { bytesSent, bytesReceived } = await first.status();
    const link = await linkTo(site, hub);
    await link.synced();
    expect([await contentOf(site, 'hub/*'), await contentOf(hub.node, 'site/*')]).toEqual([here, there]);
    const after = await link.status();
    expect(after.bytesSent + after.bytesReceived - bytesSent - bytesReceived).toBeLessThan(12_000);
    expect(await Array.fromAsync(site.state.list())).toHaveLength(15_020);
  });
});

test('a link opens offline, counts what is pending, and connects when it can', async () => {
  const [port, hubPlace] = [await freePort(), new SqlitePlace()];
  const { token } = await (await hubPlace.open(inline)).tokens.create({ name: 'site', allow: { write: ['**'] } });
  const site = await new SqlitePlace().open();
  const link = await site.link(`grpc://127.0.0.1:${port}`, { token, state: ['up/**'] });
  await site.state.putMany(entriesOf(['up/1', 'up/2', 'local'], 1));
  await expect(link.synced({ timeout: 100 })).rejects.toEqual(failure('TIMEOUT'));
  await expect
    .poll(() => link.status())
    .toMatchObject({ connected: false, pending: 2, lastError: failure('UNAVAILABLE') });

  const hub = await ServedPlace.start(hubPlace, { grpc: port }, inline);
  await link.synced();
  expect([await contentOf(hub.node), (await link.status()).pending]).toEqual([{ 'up/1': 1, 'up/2': 1 }, 0]);
  await expect(site.link('./folder', { token })).rejects.toEqual(failure('INVALID_ARGUMENT', /server's URL/));
  await expect(site.link('grpc://hub.example:7420', { token })).rejects.toEqual(
    failure('INVALID_ARGUMENT', /unencrypted/),
  );
});

test('a write crosses a chain with no echo, and its expiry and files go with it', async () => {
  const [left, middle] = [await startHub(), await startHub()];
  const right = await new SqlitePlace().open({ ...inline, replication: { digestInterval: '1h' } });
  const links = [await linkTo(middle.node, left), await linkTo(right, middle)];
  await Promise.all(links.map((link) => link.synced()));

  const before = await links[1].status();
  const value = crypto.getRandomValues(new Uint8Array(50_000));
  await right.state.put('a', value, { ttl: '1h', files: { f: Buffer.from('file') } });
  await expect.poll(() => left.node.state.entry('a')).toEqual(await right.state.entry('a'));
  await links[1].synced();
  expect((await links[1].status()).bytesReceived - before.bytesReceived).toBeLessThan(1000);
});

test("a peer can't claim a blob by naming it in an entry", async () => {
  const hub = await startHub();
  const site = await new SqlitePlace().open(inline);
  const secret = await hub.node.blobs.put(Buffer.from('secret'));
  const token = await hub.tokenFor('site', { read: ['**'], write: ['**'] });
  await site.state.put('a', 1, { files: { f: Buffer.from('secret') } });
  await (await linkTo(site, hub, { token })).synced();
  expect((await hub.node.state.entry('a')).files.f.id).toBe(secret.id);
  expect(await (await hub.open({ token })).blobs.stat(secret.id)).toBeUndefined();
});

test('a node restored from an older copy is repaired, and brings no deleted or expired key back', async () => {
  const [hub, place, backup] = [await startHub(), new SqlitePlace(), new SqlitePlace()];
  async function whileLinked(change) {
    const site = await place.open(inline);
    const link = await linkTo(site, hub);
    await change(site.state);
    await link.synced();
    return contentOf(site).finally(() => site.close());
  }
  await whileLinked((state) => state.putMany(entriesOf(['deleted', 'expired', 'changed'], 'old')));
  cpSync(place.url, backup.url, { recursive: true });
  await whileLinked(async (state) => {
    await Promise.all([state.delete('deleted'), state.put('expired', 'new', { ttl: 1 }), state.put('changed', 'new')]);
    await hub.node.state.put('added', 'new');
  });

  rmSync(place.url, { recursive: true });
  cpSync(backup.url, place.url, { recursive: true });
  expect(await whileLinked(() => {})).toEqual({ changed: 'new', added: 'new' });
  expect(await contentOf(hub.node)).toEqual({ changed: 'new', added: 'new' });
});

test('two live nodes with one id are refused, until the copy has a new one', async () => {
  const [hub, place, copy] = [await startHub(), new SqlitePlace(), new SqlitePlace()];
  await (await place.open(inline)).close();
  cpSync(place.url, copy.url, { recursive: true });
  const original = await startHub(place, { ...inline, replication: { digestInterval: 500 } });
  const link = await linkTo(original.node, hub);
  await link.synced();

  const twin = await copy.open(quick);
  await twin.state.put('a', 1);
  const links = [await linkTo(twin, hub), await linkTo(twin, original)];
  for (const each of links) await expect(each.synced()).rejects.toEqual(failure('LINK_REFUSED', /links renew-id/));
  expect([await hub.node.state.get('a'), (await link.status()).connected]).toEqual([undefined, true]);
  await twin.links.renewNodeId();
  await expect.poll(() => Promise.all([hub.node.state.get('a'), original.node.state.get('a')])).toEqual([1, 1]);
});

test('a second link to one URL does not pass for synced while the first leaves its keys out', async () => {
  const [hub, site] = [await startHub(), await new SqlitePlace().open(inline)];
  await site.state.put('b', 1);
  const first = await linkTo(site, hub, { state: ['a'] });
  await first.synced();
  const second = await linkTo(site, hub, { state: ['a', 'b'] });
  await expect(second.synced()).rejects.toEqual(failure('LINK_REFUSED', /leaves out 'b'/));
  await first.close();
  await second.synced();
  expect(await hub.node.state.get('b')).toBe(1);
});

test('nodes with different buckets say so', async () => {
  const hub = await startHub();
  const link = await linkTo(await new SqlitePlace().open({ ...inline, replication: { bucket: '10s' } }), hub);
  await expect(link.synced()).rejects.toEqual(failure('LINK_REFUSED', /10s and 1m.*replication.bucket/));
});

test('a fill that is cut again and again goes on from where it was', async () => {
  const hub = await startHub();
  const random = () => crypto.getRandomValues(new Uint8Array(100));
  await hub.node.state.putMany(range(30_000).map((n) => ({ key: `k/${n}`, value: random() })));
  let [total, cuts] = [0, 0];
  const { port } = await startProxy(new URL(hub.url).port, (chunk, direction, note) => {
    if (direction === 'up') return undefined;
    total += chunk.length;
    note.bytes = (note.bytes ?? 0) + chunk.length;
    return note.bytes > 500_000 && ++cuts ? 'cut' : undefined;
  });
  const site = await new SqlitePlace().open(inline);
  await (await site.link(`grpc://127.0.0.1:${port}`, { token: hub.server.token, state: ['**'] })).synced();
  expect(await Array.fromAsync(site.state.list())).toHaveLength(30_000);
  expect([cuts > 4, total < 2 * 30_000 * 115]).toEqual([true, true]);
});

test('a link that is closed and opened again is let in at once, even if the hub never heard it close', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  await visit(site, hub, { state: ['**'] });
  await expect.poll(async () => (await hub.node.links.list())[0].connected).toBe(false);
  await (await hub.connect())(`update links set connection = 'unheard', last_seen_at = ${Date.now()}`);
  expect(await hub.node.links.list()).toMatchObject([{ connected: true }]);

  await expect((await linkTo(site, hub)).synced({ timeout: '6s' })).resolves.toBeUndefined();
});
