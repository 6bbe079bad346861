import { cpSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { keyedId } from '../../dist/queue/keyed-id.js';
import { ManualClock } from '../support/clock.js';
import { MiB, noise, sha256 } from '../support/content.js';
import { aborted, countsOf, failure, jobsOf, range, untilState } from '../support/helpers.js';
import { linkTo, SkewedClock } from '../support/links.js';
import { inline, meter, startHub, startSite, visit } from '../support/nodes.js';
import { onEachDatabase, onEachTarget, SqlitePlace } from '../support/targets.js';

const forward = { state: [], forward: ['jobs'] };
const pull = { state: [], pull: ['jobs'] };
const jobsAt = (node) => (node.node ?? node).queue('jobs');

onEachTarget((newPlace) => {
  test('a job that is added offline is worked at the hub, and its result and files come back', async () => {
    const [hub, site] = [await startHub(), await newPlace().open()];
    const token = await hub.tokenFor('shop-7', { add: ['jobs'] });
    const scan = noise(1, 2 * MiB);
    const options = { key: 'customer', priority: 3, attempts: 2, files: { scan, empty: Buffer.alloc(0) } };
    const id = await jobsAt(site).add({ n: 1 }, options);
    const next = await site.queue('local').add(0, { after: [id] });
    site.queue('local').work(({ inputs }) => inputs[0]);

    const seen = [];
    jobsAt(hub).work(async (job) => {
      seen.push([job.id, job.data, job.key, job.origin, sha256(await job.files.scan.bytes()), job.files.empty.size]);
      await job.attach('thumb', noise(2, 100_000));
      return Uint8Array.of(7);
    });
    const link = await linkTo(site, hub, { ...forward, token });
    expect(await site.queue('local').waitForResult(next)).toEqual(Uint8Array.of(7));
    expect(seen).toEqual([[id, { n: 1 }, 'customer', 'shop-7', sha256(scan), 0]]);
    const job = await jobsAt(site).get(id);
    expect(job).toMatchObject({ state: 'done', attempt: 1, origin: undefined });
    expect(sha256(await job.files.thumb.bytes())).toBe(sha256(noise(2, 100_000)));
    expect(await jobsAt(hub).get(id)).toMatchObject({ priority: 3, origin: 'shop-7' });
    await link.synced();
    expect(await link.status()).toMatchObject({ pending: 0, lastError: undefined });
  });
});

onEachDatabase((newPlace) => {
  test.each(['forward', 'pull'])('with %s, all of a backlog goes at one visit, and keeps its order', async (way) => {
    const [hub, site] = [await startHub(newPlace()), await startSite(newPlace())];
    const token = await hub.tokenFor('shop', { add: ['jobs'], work: ['jobs'] });
    const [from, to] = (way === 'forward' ? [site, hub] : [hub, site]).map(jobsAt);
    const files = (n) => (n % 250 === 1 ? { f: noise(n, n * 1000) } : undefined);
    await from.addMany(range(1500).map((n) => ({ data: n, key: `k${n % 3}`, files: files(n) })));
    const later = await from.add('later', { delay: '1h' });
    expect(await countsOf(from)).toEqual({ waiting: 3, blocked: 1497, delayed: 1 });

    await visit(site, hub, { token, [way]: ['jobs'] });
    expect(await countsOf(from)).toEqual({ forwarded: 1501 });
    expect(await Array.fromAsync(from.list({ state: 'forwarded' }))).toHaveLength(1501);
    expect((await to.get(later)).runAt).toEqual((await from.get(later)).runAt);
    const order = { k0: [], k1: [], k2: [] };
    to.work(({ key, data }) => order[key].push(data), { concurrency: 8 });
    await to.drained();
    expect(order).toEqual(Object.fromEntries(range(3).map((k) => [`k${k}`, range(500).map((n) => 3 * n + k)])));

    await visit(site, hub, { token, [way]: ['jobs'] });
    expect(await countsOf(from)).toEqual({ done: 1500, forwarded: 1 });
  });

  test('a cancel acts at once before sending, and afterwards travels as a request', async () => {
    const [hub, site] = [await startHub(newPlace()), await startSite(newPlace())];
    const [unsent, running, waiting, finished] = await jobsAt(site).addMany(jobsOf(range(4)));
    expect(await jobsAt(site).cancel(unsent)).toBe(true);
    await visit(site, hub, forward);
    expect(await jobsAt(hub).get(unsent)).toBeUndefined();

    await jobsAt(hub).cancel(finished);
    jobsAt(hub).work(({ signal }) => aborted(signal));
    await untilState(jobsAt(hub), running, 'running');
    expect(await jobsAt(site).cancel({ state: 'forwarded' })).toBe(3);
    expect(await jobsAt(site).purge(waiting)).toBe(false);
    expect(await countsOf(jobsAt(site))).toEqual({ forwarded: 3, cancelled: 1 });
    await visit(site, hub, forward);
    expect([await countsOf(jobsAt(site)), await countsOf(jobsAt(hub))]).toEqual([{ cancelled: 4 }, { cancelled: 3 }]);
  });

  test("a failure comes back with its errors, by the hub's settings, and a retry runs it there again", async () => {
    const [hub, site] = [await startHub(newPlace()), await startSite(newPlace())];
    await jobsAt(site).configure({ attempts: 9 });
    await jobsAt(hub).configure({ attempts: 2, backoff: { delay: 1 } });
    let runs = 0;
    jobsAt(hub).work(() => (++runs < 3 ? Promise.reject(new Error(`run ${runs}`)) : 'at last'));
    await linkTo(site, hub, forward);
    const id = await jobsAt(site).add(0);
    await expect(jobsAt(site).waitForResult(id)).rejects.toEqual(failure('JOB_DEAD', /run 2/));
    expect((await jobsAt(site).get(id)).errors.map(({ message }) => message)).toEqual(['run 1', 'run 2']);
    await jobsAt(site).retry(id);
    expect([await jobsAt(site).waitForResult(id), runs]).toEqual(['at last', 3]);
  });

  test("a job's inputs and a payload at the limit go with it, over two hops", async () => {
    const [hub, relay, site] = [await startHub(newPlace()), await startHub(newPlace()), await startSite()];
    await linkTo(relay.node, hub, { ...forward, token: await hub.tokenFor('relay', { add: ['jobs'] }) });
    await linkTo(site, relay, forward);
    const results = [undefined, 'x'.repeat(5000), Uint8Array.of(1), ...range(1200)];
    site.queue('parts').work(({ data }) => results[data], { concurrency: 64 });
    const after = await site.queue('parts').addMany(jobsOf(range(results.length)));
    const id = await jobsAt(site).add(noise(1, 16 * MiB), { after });
    const seen = [];
    jobsAt(hub).work(({ inputs, data, origin }) => seen.push(inputs, origin) && data);
    expect(sha256(await jobsAt(site).waitForResult(id))).toBe(sha256(noise(1, 16 * MiB)));
    expect(seen).toEqual([results, 'relay']);
  });

  test('the hub keeps an outcome until it is acknowledged, and forgetting a peer takes its jobs back', async () => {
    const [hub, site] = [await startHub(newPlace()), await startSite(newPlace())];
    await jobsAt(hub).configure({ keep: { done: 0 } });
    const [done, purged] = await jobsAt(site).addMany(jobsOf([1, 2]));
    await visit(site, hub, forward);
    expect(await jobsAt(hub).purge(purged)).toBe(true);
    const worker = jobsAt(hub).work(() => 'kept');
    const own = await jobsAt(hub).add(3);
    await untilState(jobsAt(hub), own, undefined);
    await worker.close();
    expect(await jobsAt(hub).purge({ state: 'done' })).toBe(0);

    const kept = await jobsAt(site).addMany(range(3).map((data) => ({ data, key: 'k' })));
    await visit(site, hub, forward);
    expect([await jobsAt(site).waitForResult(done), (await jobsAt(site).get(purged)).state]).toEqual([
      'kept',
      'cancelled',
    ]);
    await untilState(jobsAt(hub), done, undefined);

    await jobsAt(site).cancel(kept[2]);
    await site.links.forget(hub.url);
    expect(await countsOf(jobsAt(site))).toEqual({ done: 1, cancelled: 2, waiting: 1, blocked: 1 });
  });
});

test('ten nights offline upload one dump, even if a link was up for a moment', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  const way = await meter(hub);
  const dump = (night) =>
    jobsAt(site).add(night, { debounce: { id: 'dump', delay: 0 }, files: { dump: noise(night, MiB) } });
  const id = await dump(0);
  const slow = await linkTo(site, way, { ...forward, bandwidth: '10 kB/s' });
  await untilState(jobsAt(site), id, 'forwarded');
  await slow.close();
  for (const night of range(9)) expect(await dump(night + 1)).toBe(id);

  await linkTo(site, way, forward);
  jobsAt(hub).work(async ({ data, files }) => [data, sha256(await files.dump.bytes())]);
  expect(await jobsAt(site).waitForResult(id)).toEqual([9, sha256(noise(9, MiB))]);
  expect(way.bytes).toBeLessThan(1.2 * MiB);
  expect(await countsOf(jobsAt(hub))).toEqual({ done: 1 });
});

test('startBy holds at the origin, on the way and at a hub whose clock is behind', async () => {
  const [hubClock, siteClock] = [new SkewedClock(-40_000), new SkewedClock()];
  const [hub, site] = [
    await startHub(undefined, { clock: hubClock }),
    await startSite(undefined, { clock: siteClock }),
  ];
  const unsent = await jobsAt(site).add(0, { startBy: 1 });
  const sent = await jobsAt(site).add(1, { startBy: '30s' });
  await untilState(jobsAt(site), unsent, 'dead');
  await visit(site, hub, forward);
  const loading = await jobsAt(site).add(2, { startBy: '30s', files: { f: noise(1, MiB) } });
  const slow = await linkTo(site, hub, { ...forward, bandwidth: 5000 });
  await untilState(jobsAt(site), loading, 'forwarded');
  await slow.close();

  for (const clock of [hubClock, siteClock]) clock.offsetMs += 31_000;
  await Promise.all([site, hub].map((node) => jobsAt(node).add('wakes expiry', { startBy: 1 })));
  await untilState(jobsAt(site), loading, 'dead');
  await untilState(jobsAt(hub), sent, 'dead');
  expect((await jobsAt(site).get(sent)).state).toBe('forwarded');
  await visit(site, hub, forward);
  for (const id of [unsent, sent, loading]) expect((await jobsAt(site).get(id)).error.code).toBe('EXPIRED');
});

test('a refused job is dead with the reason, sends no file, and blocks no other', async () => {
  const [hub, site] = [await startHub(undefined, { replication: { quota: '1 MB' } }), await startSite()];
  const [token, way] = [await hub.tokenFor('shop', { add: ['jobs'] }), await meter(hub)];
  const barred = site.queue('barred');
  const denied = await barred.addMany([{ data: 1 }, { data: 2, files: { f: noise(1, 500_000) } }]);
  const large = await jobsAt(site).add(1, { key: 'k', files: { f: noise(2, 2 * MiB) } });
  const next = await jobsAt(site).add(2, { key: 'k' });
  await visit(site, way, { token, forward: ['barred', 'jobs'], pull: ['commands'] });

  for (const id of denied)
    await expect(barred.waitForResult(id)).rejects.toEqual(failure('JOB_DEAD', /needs add on 'barred'/));
  expect((await jobsAt(site).get(large)).error).toMatchObject({
    code: 'TOO_LARGE',
    message: expect.stringMatching(/quota/),
  });
  expect((await jobsAt(hub).get(next)).state).toBe('waiting');
  expect(way.bytes).toBeLessThan(20_000);
  expect(site.place.errors).toEqual([failure('PERMISSION_DENIED', /may not work 'commands'/)]);
});

test('a forwarding loop is reported, and its jobs are dead at their origin', async () => {
  const [first, second, site] = [await startHub(), await startHub(), await startSite()];
  await linkTo(first.node, second, forward);
  await linkTo(second.node, first, forward);
  await linkTo(site, first, forward);
  for (const queue of [site, first].map(jobsAt)) {
    await expect(queue.waitForResult(await queue.add(0))).rejects.toEqual(
      failure('JOB_DEAD', /'jobs' is forwarded in a loop/),
    );
  }
  expect(first.behind.errors).toContainEqual(failure('FORWARDING_LOOP'));
  await expect(linkTo(site, second, { ...forward, ...pull })).rejects.toEqual(failure('INVALID_ARGUMENT', /loop/));
  await expect(linkTo(site, second, { forward: ['a/*'] })).rejects.toEqual(failure('INVALID_ARGUMENT', /queue name/));
  await expect(linkTo(site, second, { bandwidth: 'fast' })).rejects.toEqual(failure('INVALID_ARGUMENT', /Mbit/));
});

test('no job of a key starts anywhere else while a peer has an earlier one', async () => {
  const [hub, near, far] = [await startHub(), await startSite(), await startSite()];
  const first = await jobsAt(hub).add(1, { key: 'k' });
  await visit(near, hub, pull);
  const second = await jobsAt(hub).add(2, { key: 'k' });
  await visit(far, hub, pull);
  expect([(await jobsAt(hub).get(second)).state, await countsOf(jobsAt(far))]).toEqual(['blocked', {}]);

  jobsAt(near).work(({ origin }) => origin);
  await linkTo(near, hub, pull);
  for (const id of [first, second]) expect(await jobsAt(hub).waitForResult(id)).toBe(hub.url);
});

test("jobs that were lost on the way are not overtaken by their key's next, whose file was loading", async () => {
  const [hub, site] = [await startHub(), await startSite()];
  let losing = false;
  const way = await meter(hub, (_, direction) => (losing && direction === 'up' ? 'drop' : undefined));
  const link = await linkTo(site, way, forward);
  await link.synced();
  losing = true;
  await jobsAt(site).addMany(
    range(4).map((n) => ({ data: n, key: 'k', files: n === 2 ? { f: noise(1, 9) } : undefined })),
  );
  await expect.poll(() => countsOf(jobsAt(site))).toEqual({ forwarded: 4 });
  await link.close();

  await visit(site, hub, forward);
  const order = [];
  jobsAt(hub).work(({ data }) => order.push(data));
  await jobsAt(hub).drained();
  expect(order).toEqual(range(4));
});

test('a relay keeps the keys of its sites apart, and knows a site again that it has forgotten', async () => {
  const [hub, relay, early, late] = [await startHub(), await startHub(), await startSite(), await startSite()];
  const up = await linkTo(relay.node, hub, forward);
  const [first, second] = [
    await relay.tokenFor('early', { add: ['jobs'] }),
    await relay.tokenFor('late', { add: ['jobs'] }),
  ];
  await jobsAt(early).add(0, { key: 'k', delay: '300d' });
  await visit(early, relay, { ...forward, token: first });
  await jobsAt(early).drained();
  const id = await jobsAt(late).add(1, { key: 'k' });
  await visit(late, relay, { ...forward, token: second });
  await up.synced();

  await relay.node.links.forget('late');
  await (await linkTo(late, relay, { ...forward, token: second })).synced();
  jobsAt(hub).work(({ key }) => key);
  expect(await jobsAt(late).waitForResult(id)).toBe('k');
});

test('a retry runs a job again over two hops, after the relay has purged it', async () => {
  const [hub, relay, site] = [await startHub(), await startHub(), await startSite()];
  const links = [await linkTo(relay.node, hub, forward), await linkTo(site, relay, forward)];
  let runs = 0;
  jobsAt(hub).work(() => (++runs > 1 ? 'again' : Promise.reject(new PermanentError('no'))));
  const id = await jobsAt(site).add(0);
  await untilState(jobsAt(site), id, 'dead');
  await links[1].synced();
  expect(await jobsAt(relay).purge(id)).toBe(true);
  await jobsAt(site).retry(id);
  expect(await jobsAt(site).waitForResult(id)).toBe('again');
});

test('a site that has a new id still returns the outcomes of the jobs that it pulled', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  const id = await jobsAt(hub).add(0);
  await visit(site, hub, pull);
  await site.links.renewNodeId();
  jobsAt(site).work((job) => job.attach('f', noise(1, 9)));
  await linkTo(site, hub, pull);
  await jobsAt(hub).waitForResult(id);
  expect((await jobsAt(hub).get(id)).files.f.size).toBe(9);
});

test('synced() resolves on a link that is never idle, and a job that is retried while it loads survives', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  const add = (n) => jobsAt(site).add(n, { files: { f: noise(n, 150_000) } });
  const ids = [await add(0), await add(1)];
  const way = await meter(hub);
  const link = await linkTo(site, way, { ...forward, bandwidth: 300_000 });
  await expect.poll(() => way.bytes).toBeGreaterThan(20_000);
  await jobsAt(site).cancel(ids[1]);
  await expect.poll(() => way.bytes).toBeGreaterThan(140_000);
  await jobsAt(site).retry(ids[1]);

  let synced = false;
  const syncing = link.synced().then(() => {
    synced = true;
  });
  for (let n = 2; !synced; await Promise.race([syncing, sleep(200)])) await add(n++);
  for (const id of ids) expect((await jobsAt(hub).get(id)).state).toBe('waiting');
  expect((await link.status()).pending).toBeGreaterThan(0);
});

test('a paused queue forwards nothing, and two nodes may use one idempotency key', async () => {
  const [hub, site] = [await startHub(), await startSite()];
  await jobsAt(site).pause();
  await jobsAt(site).add(0);
  await visit(site, hub, forward);
  expect((await site.links.list())[0]).toMatchObject({ pending: 1, pendingJobs: 1, forward: ['jobs'], role: 'normal' });
  expect(await countsOf(jobsAt(hub))).toEqual({});

  const salts = await Promise.all(
    [hub, site.place].map(async (place) => (await (await place.connect())('select salt from job_salt'))[0].salt),
  );
  expect(new Set(salts.map((salt) => keyedId(salt, 'app', 'jobs', 'order-1'))).size).toBe(2);
});

test('either end may be restored, move or change its id, and no job is lost or run twice', async () => {
  const [hub, place] = [await startHub(), new SqlitePlace()];
  const runs = [];
  async function atSite(act, link = true) {
    const site = await place.open(inline);
    const result = await act(jobsAt(site), site);
    if (link) await visit(site, hub, forward);
    await site.close();
    return result;
  }
  async function workAll() {
    const worker = jobsAt(hub).work(({ data }) => {
      runs.push(data);
      if (data === 'fails') throw new PermanentError('no');
      return data;
    });
    await jobsAt(hub).drained();
    await worker.close();
  }
  const copy = (from, to) => {
    rmSync(to.url, { recursive: true, force: true });
    cpSync(from.url, to.url, { recursive: true });
  };
  const [siteBackup, hubBackup] = [new SqlitePlace(), new SqlitePlace()];

  const sent = await atSite((jobs) => jobs.addMany(jobsOf(['sent', 'fails', 'pruned'])));
  const unsent = await atSite((jobs) => jobs.add('unsent'), false);
  copy(place, siteBackup);
  await atSite(() => {});
  await workAll();
  await atSite(() => {});
  await jobsAt(hub).purge(sent[2]);

  copy(siteBackup, place);
  await hub.restart(inline);
  await atSite((_, site) => site.links.renewNodeId());
  const records = await atSite((jobs) => Promise.all([...sent, unsent].map((id) => jobs.get(id))));
  expect(records.map(({ result, error }) => result ?? error.message)).toEqual([
    'sent',
    'no',
    expect.stringMatching(/ended as done/),
    'unsent',
  ]);

  await atSite((jobs) => jobs.add('open in the backup'));
  await hub.node.close();
  copy(hub.behind, hubBackup);
  await hub.restart(inline);
  await workAll();
  const lost = await atSite((jobs) =>
    jobs.addMany(['a', 'b'].map((data) => ({ data, key: 'k', files: { f: noise(1, 100_000) } }))),
  );
  await hub.node.close();
  copy(hubBackup, hub.behind);
  await hub.restart(inline);
  await atSite(() => {});
  await workAll();
  await atSite(() => {});
  expect(await atSite((jobs) => Promise.all(lost.map((id) => jobs.waitForResult(id))))).toEqual(['a', 'b']);
  expect(runs).toEqual(['sent', 'fails', 'pruned', 'unsent', 'open in the backup', 'a', 'b']);
});

test('the id of a pruned job stops a resend for 30 days, and is then forgotten', async () => {
  const [hubPlace, backup, clock] = [new SqlitePlace(), new SqlitePlace(), new ManualClock(Date.now())];
  const site = await startSite(undefined, { clock });
  const id = await jobsAt(site).add('once');
  await site.close();
  cpSync(site.place.url, backup.url, { recursive: true });

  const hub = await startHub(hubPlace, { clock });
  const sql = await hubPlace.connect();
  const receipts = async () => (await sql('select 1 from job_receipts')).length;
  /** Sends the job from a fresh copy of the backup, and gives what both nodes then have of it. */
  async function resend() {
    const place = new SqlitePlace();
    cpSync(backup.url, place.url, { recursive: true });
    const restored = await startSite(place, { clock });
    await visit(restored, hub, forward);
    const jobs = await Promise.all([restored, hub].map((node) => jobsAt(node).get(id)));
    if (jobs[1]) {
      await jobsAt(hub).cancel(id);
      await visit(restored, hub, forward);
    }
    await restored.close();
    return jobs.map((job) => job?.error?.code ?? job?.state);
  }
  expect(await resend()).toEqual(['forwarded', 'waiting']);
  await jobsAt(hub).purge(id);

  await clock.advance('29d23h');
  expect([await resend(), await receipts()]).toEqual([['EXPIRED', undefined], 1]);
  await clock.advance('1h');
  await clock.tickUntil(async () => (await receipts()) === 0);
  expect(await resend()).toEqual(['forwarded', 'waiting']);
});
