import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyPatch, diffWithBytes, diffWithSignatures, sign } from '../../dist/links/files/delta.js';
import { flipBit, insert, KiB, MiB, noise, packsOf, sha256, tablesInUse } from '../support/content.js';
import { countsOf, failure, range, seeded, untilState } from '../support/helpers.js';
import { linkTo, SkewedClock } from '../support/links.js';
import { cutAfter, meter, startHub, startSite, visit } from '../support/nodes.js';
import { assertProperty } from '../support/properties.js';
import { onEachDatabase } from '../support/targets.js';

const forward = { state: [], forward: ['jobs'] };
const edit = (bytes, count, salt) =>
  range(count).reduce(
    (edited, n) => insert(edited, Math.floor(((n + 0.5) * bytes.length) / count), `edit ${salt} ${n}`),
    bytes,
  );

/** A site that is linked to a hub whose worker gives each file's hash. `send` gives the bytes that a file has cost. */
async function startPair({ hubPlace, inspect, options } = {}) {
  const [hub, site] = [await startHub(hubPlace, options), await startSite(undefined, options)];
  const [token, way] = [await hub.tokenFor('shop', { add: ['jobs'] }), await meter(hub, inspect)];
  const jobs = site.queue('jobs');
  hub.node.queue('jobs').work(async ({ files }) => sha256(await Object.values(files)[0].bytes()));
  const link = await linkTo(site, way, { ...forward, token });
  const send = (bytes, name = 'dump') =>
    way.during(async () => {
      expect(await jobs.waitForResult(await jobs.add(0, { files: { [name]: bytes } }))).toBe(sha256(bytes));
      await link.synced();
    });
  return { hub, site, jobs, link, way, send };
}

onEachDatabase((newPlace) => {
  test('only what has changed crosses, with the old version on both sides, on one, or under another name', async () => {
    const { hub, site, jobs, send } = await startPair({ hubPlace: newPlace() });
    let file = noise(1, 20 * MiB);
    expect(await send(file)).toBeGreaterThan(20 * MiB);
    expect(await send(file)).toBeLessThan(2 * KiB);
    // The chunk list alone has 12 KiB, and ten chunks 600.
    file = edit(file, 10, 'a');
    expect(await send(file)).toBeLessThan(11 * KiB);

    await jobs.purge({ state: 'done' });
    file = edit(file, 10, 'b');
    expect(await send(file)).toBeLessThan(40 * KiB);
    file = Buffer.concat([noise(2, 100_000), edit(file.subarray(9 * MiB), 5, 'c')]);
    expect(await send(file, 'renamed')).toBeLessThan(250 * KiB);
    for (const node of [site, hub.node]) expect((await node.links.list())[0].bytesSaved).toBeGreaterThan(70 * MiB);
  });
});

test('a file that has changed in every chunk travels as deltas against a base that outlives its job, until a purge', async () => {
  const clock = new SkewedClock();
  const { hub, site, jobs, send } = await startPair({ options: { clock } });
  const queues = [jobs, hub.node.queue('jobs')];
  const pruneAll = async () => {
    clock.offsetMs += 25 * 3_600_000;
    for (const queue of queues) await expect.poll(() => countsOf(queue)).toEqual({});
    await Promise.all([site, hub.node].map(({ blobs }) => blobs.gc()));
  };
  const file = noise(1, 2 * MiB);
  await send(file);
  await pruneAll();
  expect(await send(file.map((byte, at) => (at % 700 === 0 ? ~byte : byte)))).toBeLessThan(100 * KiB);

  await pruneAll();
  expect(await jobs.purge({ state: 'done' })).toBe(0);
  await site.blobs.gc();
  expect(await tablesInUse(site.place)).toEqual([]);
  expect(await tablesInUse(hub)).toContain('chunks');
  clock.offsetMs += 8 * 86_400_000;
  await hub.node.blobs.gc();
  expect(await tablesInUse(hub)).toEqual([]);
});

test('a transfer that is resumed still uses a base that both ends have', async () => {
  let untilCut = Infinity;
  const { send } = await startPair({
    inspect({ length }) {
      untilCut -= length;
      if (untilCut > 0) return undefined;
      untilCut = Infinity;
      return 'cut';
    },
  });
  const file = noise(1, 4 * MiB);
  await send(file);
  // This is past the list of chunks, and early in their deltas.
  untilCut = 6 * KiB;
  expect(await send(file.map((byte, at) => (at % 700 === 0 ? ~byte : byte)))).toBeLessThan(200 * KiB);
  expect(untilCut).toBe(Infinity);
});

test('purging one job removes its base at both ends', async () => {
  const { hub, site, jobs, send } = await startPair();
  await send(noise(1, MiB));
  for await (const { id } of jobs.list({ state: 'done' }))
    for (const node of [site, hub.node]) await node.queue('jobs').purge(id);
  await Promise.all([site, hub.node].map(({ blobs }) => blobs.gc()));
  expect([await tablesInUse(site.place), await tablesInUse(hub)]).toEqual([[], []]);
});

test('a transfer that is cut again and again resumes', async () => {
  const random = seeded(1);
  let cuts = 0;
  const { send } = await startPair({
    inspect: cutAfter(
      () => 500_000 + random() * MiB,
      () => cuts++,
    ),
  });
  expect(await send(noise(1, 12 * MiB))).toBeLessThan(20 * MiB);
  expect(cuts).toBeGreaterThan(8);
});

test('small jobs, small files and state pass a large file under a cap on bandwidth, and a cancel ends it', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  const [way, jobs] = [await meter(hub), site.queue('jobs')];
  hub.node.queue('jobs').work(({ data }) => data);
  const large = await jobs.add('large', { files: { f: noise(1, 30 * MiB) } });
  const startedAt = performance.now();
  const link = await linkTo(site, way, { forward: ['jobs'], bandwidth: '4 Mbit/s' });
  await expect.poll(() => way.bytes).toBeGreaterThan(300_000);

  expect(await jobs.waitForResult(await jobs.add('small'))).toBe('small');
  expect(await jobs.waitForResult(await jobs.add('filed', { files: { f: noise(2, 20_000) } }))).toBe('filed');
  await site.state.put('status', 'up');
  await expect.poll(() => hub.node.state.get('status')).toBe('up');
  expect(way.bytes).toBeLessThan(100_000 + 520 * (performance.now() - startedAt));
  expect(await site.links.list()).toMatchObject([{ pendingJobs: 1 }]);

  await jobs.cancel(large);
  expect((await jobs.get(large)).state).toBe('cancelled');
  await link.synced();
  expect(way.bytes).toBeLessThan(15 * MiB);
  expect(await hub.node.queue('jobs').get(large)).toBeUndefined();
});

test('a site sends more than 64 KiB without waiting to hear from its hub', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  let deaf = false;
  const way = await meter(hub, (_, direction) => (deaf && direction === 'down' ? 'drop' : undefined));
  await (await linkTo(site, way, forward)).synced();
  deaf = true;
  const id = await site.queue('jobs').add(noise(1, MiB));
  await untilState(hub.node.queue('jobs'), id, 'waiting');
});

test('a file that is damaged at its sender ends its job, and at its receiver is healed from the sender', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  const jobs = site.queue('jobs');
  const damaged = await jobs.add(0, { files: { f: noise(1, MiB) } });
  flipBit(packsOf(site.place)[0], 500_000);
  const sound = await jobs.add(0, { files: { f: noise(2, MiB) } });
  const token = await hub.tokenFor('shop', { add: ['jobs'] });
  await (await linkTo(site, hub, { ...forward, token })).synced();
  await expect(jobs.waitForResult(damaged)).rejects.toEqual(failure('JOB_DEAD', /damaged/));
  await untilState(hub.node.queue('jobs'), sound, 'waiting');

  for (const pack of packsOf(hub)) flipBit(pack, 1000);
  hub.node.queue('jobs').work(async ({ files }) => sha256(await files.f.bytes()));
  expect(await jobs.waitForResult(sound)).toBe(sha256(noise(2, MiB)));
  expect((await hub.node.queue('jobs').get(sound)).attempt).toBe(1);
});

test("a hub that can't store files holds up no job that has none", async () => {
  const [hub, site] = [await startHub(), await startSite()];
  const jobs = site.queue('jobs');
  const sql = await hub.connect();
  await sql("create trigger broken before insert on packs begin select raise(abort, 'no room'); end");
  hub.node.queue('jobs').work(({ data }) => data);
  const filed = await jobs.add('filed', { files: { f: noise(1, 1000) } });
  await linkTo(site, hub, forward);
  await expect.poll(() => site.place.errors).toContainEqual(failure('UNAVAILABLE', /Files can't cross/));
  expect(await jobs.waitForResult(await jobs.add('plain'))).toBe('plain');
  await sql('drop trigger broken');
  expect(await jobs.waitForResult(filed)).toBe('filed');
});

test("a file that another site has sent costs as much again, so a site can't tell who has what", async () => {
  const { hub, way, send } = await startPair();
  await send(noise(1, MiB));
  const other = await startSite();
  await other.queue('jobs').add(0, { files: { dump: noise(1, MiB) } });
  const token = await hub.tokenFor('other', { add: ['jobs'] });
  expect(await way.during(() => visit(other, way, { ...forward, token }))).toBeGreaterThan(MiB);
});

test('a patch gives back the wanted bytes, whatever its basis, and garbage never throws', async () => {
  const part = fc.oneof(fc.uint8Array({ maxLength: 50 }), fc.tuple(fc.nat(3000), fc.nat(3000)));
  const magic = Buffer.from('37a430ec', 'hex');
  const bases = fc.constantFrom(
    noise(1, 3000),
    Buffer.alloc(3000),
    Buffer.concat([magic, noise(2, 3000)]),
    Buffer.alloc(0),
  );
  await assertProperty(
    fc.property(bases, fc.array(part, { maxLength: 8 }), fc.array(fc.nat(4000)), (basis, parts, steps) => {
      const wanted = Buffer.concat(parts.map((each) => (Array.isArray(each) ? basis.subarray(...each) : each)));
      const signed = diffWithSignatures(wanted, sign(basis, 64));
      expect(applyPatch(signed, basis, 64, wanted.length)).toEqual(wanted);
      expect(applyPatch(diffWithBytes(wanted, basis), basis, 0, wanted.length)).toEqual(wanted);
      expect(applyPatch({ ...signed, steps }, basis, 64, wanted.length)?.length ?? wanted.length).toBe(wanted.length);
    }),
    300,
  );
});
