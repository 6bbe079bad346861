import { expect, test } from 'vitest';
import { sha256 } from '../support/content.js';
import { failure, range } from '../support/helpers.js';
import { contentOf, entriesOf, linkTo, SkewedClock } from '../support/links.js';
import { onEachDatabase, ServedPlace, SqlitePlace } from '../support/targets.js';

const hour = 3_600_000;
const skewed = failure('CLOCK_SKEW', /over 1m apart/);

async function pair(place, siteOffsetMs, hubOffsetMs = 0) {
  const [clock, hubClock] = [new SkewedClock(siteOffsetMs), new SkewedClock(hubOffsetMs)];
  const hub = await ServedPlace.start(undefined, {}, { clock: hubClock });
  return { hub, site: await place.open({ clock, lease: '1d' }), clock, hubClock };
}

/** An attempt that began before a clock was mended may still be refused. */
const untilSynced = (link) => expect.poll(() => link.synced().then(() => true)).toBe(true);

onEachDatabase((newPlace) => {
  test('a node whose clock is ahead exchanges nothing, and once it is mended restamps its writes in order', async () => {
    const place = newPlace();
    const { hub, site, clock } = await pair(place, 10 * hour);
    const keys = range(1500).map((n) => `k/${1500 - n}`);
    await site.state.putMany(entriesOf(keys, 'site'));
    await site.state.put('brief', 1, { ttl: '1h' });
    const link = await linkTo(site, hub);
    await expect(link.synced()).rejects.toEqual(skewed);
    expect([place.errors, hub.behind.errors, await contentOf(hub.node)]).toEqual([[skewed], [skewed], {}]);
    await expect.poll(() => hub.node.links.list()).toMatchObject([{ lastError: skewed }]);

    clock.offsetMs = 0;
    await untilSynced(link);
    const entries = (await Array.fromAsync(hub.node.state.list('k/*'))).sort((a, b) => (a.stamp < b.stamp ? -1 : 1));
    expect(entries.map(({ key }) => key)).toEqual(keys);
    expect(Number.parseInt(entries.at(-1).stamp, 16) / 1024).toBeLessThan(Date.now() + 1000);
    expect((await hub.node.state.entry('brief')).expiresAt - Date.now()).toBeLessThanOrEqual(hour);
  });
});

test('a process that died under a wrong clock does not keep the link from its successor', async () => {
  const [hub, place] = [await ServedPlace.start(), new SqlitePlace()];
  await (await linkTo(await place.open({ thread: false }), hub)).close();
  const sql = await place.connect();
  await sql(`insert into clients (id, owner, lease_ms, expires_at, term) values (1, '', 300, ${Date.now() + hour}, 1)`);
  await sql(
    `insert or replace into elections (name, token, ticket, client_id, term, until) values ('@links/${sha256(hub.url)}', 1, 't', 1, 1, 0)`,
  );
  await (await linkTo(await place.open({ thread: false }), hub)).synced();
  await expect.poll(() => sql('select id from clients where id = 1')).toEqual([]);
});

test('a clock that jumps while the link is up lets no future write out', async () => {
  const { hub, site, clock } = await pair(new SqlitePlace(), 0);
  const link = await linkTo(site, hub);
  await link.synced();
  clock.offsetMs = hour;
  await site.state.put('a', 1);
  await expect(link.synced()).rejects.toEqual(skewed);
  expect(await hub.node.state.get('a')).toBeUndefined();

  clock.offsetMs = 0;
  await untilSynced(link);
  expect(Number.parseInt((await hub.node.state.entry('a')).stamp, 16) / 1024).toBeLessThan(Date.now() + 1000);
});

test('a write beats what its writer had seen, though that was stamped ahead', async () => {
  const { hub, site } = await pair(new SqlitePlace(), -50_000);
  await hub.node.state.put('a', 'first');
  const link = await linkTo(site, hub);
  await link.synced();
  await site.state.put('a', 'second');
  await link.synced();
  expect(await hub.node.state.get('a')).toBe('second');
});

test('a restamped write still beats the future one that it replaced, which a peer had accepted', async () => {
  const { hub, site, clock, hubClock } = await pair(new SqlitePlace(), hour, hour);
  await site.state.put('a', 'accepted');
  const first = await linkTo(site, hub);
  await first.synced();
  await first.close();

  clock.offsetMs = 5 * hour;
  await site.state.put('a', 'offline');
  [clock.offsetMs, hubClock.offsetMs] = [0, 0];
  await untilSynced(await linkTo(site, hub));
  expect([await hub.node.state.get('a'), await site.state.get('a')]).toEqual(['offline', 'offline']);
});

test('an entry that expired early, under a clock that was ahead, comes back from a peer', async () => {
  const place = new SqlitePlace();
  const { hub, site, clock } = await pair(place, 0);
  await hub.node.state.put('a', 1, { ttl: '1h' });
  const first = await linkTo(site, hub);
  await first.synced();
  await first.close();

  clock.offsetMs = 2 * hour;
  const sql = await place.connect();
  await site.state.put('wakes', 1, { ttl: 1 });
  await expect.poll(() => sql('select key from entries where size is null')).toHaveLength(2);
  clock.offsetMs = 0;
  await untilSynced(await linkTo(site, hub));
  expect([await contentOf(site), await contentOf(hub.node)]).toEqual([{ a: 1 }, { a: 1 }]);
});
