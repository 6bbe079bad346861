import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { postgresDialect } from '../../dist/db/postgres/dialect.js';
import { planning } from '../../dist/db/postgres/driver.js';
import { Transaction } from '../../dist/db/transaction.js';
import { Waybill } from '../../dist/waybill.js';
import { ManualClock } from '../support/clock.js';
import { MiB, noise } from '../support/content.js';
import { range } from '../support/helpers.js';
import { useEveryReportFeature } from '../support/reports.js';
import { has, PostgresPlace, ServedPlace } from '../support/targets.js';

// A plan is made once, often while its tables are all but empty, and must still do when they are huge.

const large =
  /^(jobs|job_(values|failures|logs|inputs|aliases|receipts)|mentions|assignments|key_groups|checksums|permits|rate_marks|history|entries|state_digests|blobs|chunks|packs|blob_(recipes|holdings|wants|refs|names)|shuffler_(piles|lots|reports|marks)|analyzer_\w+|outbox_envelopes)$/;

async function useBlobsAs(caller, waybill, blob) {
  const { blobs } = Waybill.backendOf(waybill).services;
  const { chunks } = await blobs.listChunks({ blob, offset: 0 }, { caller });
  await blobs.offer({ upload: randomUUID(), offset: 0, chunks }, { caller });
  await blobs.read({ blob, offset: 0, length: 1, first: true }, { caller });
  await blobs.listHolders({ chunk: chunks[0].id, afterId: '' }, { caller });
  await blobs.list({ afterId: '' }, { caller });
  await blobs.verify({}, { caller });
}

async function useMonitor(waybill, id) {
  const { monitor } = Waybill.backendOf(waybill).services;
  for (const state of ['delayed', 'waiting', 'blocked', 'cancelled']) {
    for (const text of ['', 'x']) await monitor.searchJobs({ queue: 'watched', state, text, after: [], take: 9 });
  }
  for (const dependants of [false, true]) await monitor.listRelatives({ queue: 'watched', id, dependants, from: 0 });
  await monitor.listOwnedKeys({ pool: 'default', worker: 'one', after: 0 });
  await monitor.readHistory({ queue: 'watched', span: '2h' });
  await Promise.all([monitor.survey({}), monitor.listProcesses({}), monitor.sumBlobs({})]);
}

/** Jobs and files go both ways. */
async function useFreight(waybill, hub, link) {
  const [out, back] = [waybill.queue('out'), waybill.queue('in')];
  for (const [from, to] of [
    [out, hub.queue('out')],
    [hub.queue('in'), back],
  ]) {
    const [first] = await from.addMany(range(3).map((n) => ({ data: n, key: 'k', files: { f: noise(2, MiB + n) } })));
    const [next, unwanted] = await from.addMany([
      { data: 1, after: [first] },
      { data: 2, delay: '1d' },
    ]);
    const worker = to.work(({ attach, inputs }) => attach('g', noise(3, 9 + inputs.length)));
    await from.waitForResult(next);
    await worker.close();
    await from.cancel(unwanted);
    await link.synced();
  }
  await out.add(1);
  await link.synced();
  await Promise.all([out, back].map((queue) => queue.purge({ state: 'done' })));
  await (await waybill.state.entry('a/far')).files.f.bytes();
  await Promise.all([undefined, '0'.repeat(64)].map((id) => Array.fromAsync(waybill.links.blobs(id))));
}

async function useEveryFeature(waybill, clock) {
  const { placement, checksums } = waybill;
  const queue = waybill.queue('jobs');
  const limit = { max: 1000, per: '1s' };
  await queue.configure({
    sticky: true,
    rateLimit: limit,
    keyRateLimit: limit,
    keep: { done: 0 },
    backoff: { delay: 0 },
  });
  const [first] = await queue.addMany(
    range(3).map((n) => ({ data: 'x'.repeat(2000), key: `k${n % 2}`, dedupe: { id: `${n}` } })),
  );
  await queue.add(1, { after: [first], key: 'k0' });
  for (const n of range(2)) await queue.add(n, { debounce: { id: 'd', delay: 0 } });
  queue.work(({ attempt, log }) => log('ran') ?? (attempt > 1 ? 'result' : Promise.reject(new Error('once'))));
  waybill.queue('plain').work(() => {});
  await waybill.queue('plain').waitForResult(await waybill.queue('plain').add(1));
  await waybill.queue('plain').addMany(range(3000).map((n) => ({ data: n })));
  await Promise.all([queue.drained(), waybill.queue('plain').drained()]);

  const watched = waybill.queue('watched');
  const [input] = await watched.addMany([{ data: 1 }, { data: 2, delay: '1d' }, { data: 3 }]);
  await watched.add(4, { after: [input] });
  await watched.cancel(await watched.add(5));
  await useMonitor(waybill, input);

  const { blobs } = waybill;
  const blob = await blobs.put(noise(1, MiB), { name: 'scan' });
  await waybill.queue('files').add(1, { files: { blob, part: noise(1, MiB / 2), small: noise(1, 9) } });
  waybill.queue('files').work((job) => job.attach('copy', job.files.part));
  await waybill.queue('files').drained();
  for (const reach of [undefined, { queues: ['files'], keys: [], writes: [] }])
    await useBlobsAs({ name: 'token', reach }, waybill, blob.id);
  await blobs.delete('scan', { everyone: true });
  await waybill.queue('files').purge({ state: 'done' });
  await blobs.gc();

  const hub = await ServedPlace.start(undefined, {}, { clock, replication: { role: 'server' } });
  await hub.node.state.put('a/far', 1, { files: { f: noise(4, 9) } });
  await waybill.state.put('a/near', 'x'.repeat(3000), { ttl: 1, files: { f: noise(1, 9) } });
  await waybill.state.watch('a/*').next();
  await waybill.state.delete('gone');
  const link = await waybill.link(hub.url, {
    token: hub.server.token,
    state: ['a/**'],
    forward: ['out'],
    pull: ['in'],
  });
  await link.synced();
  await useFreight(waybill, hub.node, link);
  await Promise.all([link.status(), waybill.state.get('a/far'), waybill.state.deleteMatching('a/far')]);
  await link.close();
  await waybill.links.forget(hub.url);

  const [one] = [await placement.join({ id: 'one' }), await placement.join({ id: 'two' })];
  await checksums.set('key', 'doc', 'sum', { fence: await placement.assign('doc', { prefer: 'one' }), ttl: 1 });
  await placement.configure({ idleTimeout: '1h' });
  await one.drain();
  await waybill.permits('p').issue(1, { ttl: 1 });
  await clock.advance('10s');
  await clock.tickUntil(async () => (await queue.counts()).done === 0);
  await waybill.close();
}

/** The scans that read all of a large table or index, or that test each row against a list. */
function wholeScans(node, firstColumns, limited = false) {
  const scans = node['Node Type'].endsWith('Scan') && large.test(node['Relation Name']);
  const seeks = node['TID Cond'] || node['Index Cond']?.includes(`(${firstColumns.get(node['Index Name'])} `);
  const whole = !(seeks || limited) || /\b(id|alias) = ANY/.test(node.Filter);
  const limits = node['Node Type'] === 'Limit' || (limited && node['Node Type'] === 'LockRows');
  const inner = (node.Plans ?? []).flatMap((child) => wholeScans(child, firstColumns, limits));
  return scans && whole ? [node['Index Name'] ?? node['Relation Name'], ...inner] : inner;
}

test.skipIf(!has.postgres)('no statement reads a whole large table, however small it was when planned', async () => {
  const spies = ['all', 'run'].map((method) => vi.spyOn(Transaction.prototype, method));
  onTestFinished(() => vi.restoreAllMocks());
  const [place, small, clock] = [new PostgresPlace(), new PostgresPlace(), new ManualClock()];
  await useEveryFeature(await place.open({ clock, lease: '1d', replication: { quota: 2 * MiB } }), clock);
  await useEveryReportFeature(new PostgresPlace());
  const statements = new Set(spies.flatMap(({ mock }) => mock.calls.map(([statement]) => statement)));

  const waybill = await small.open();
  const sql = await small.connect();
  for (const [name, value] of Object.entries(planning)) await sql(`set ${name} = ${value}`);
  const tables = (await sql('select tablename from pg_tables where schemaname = current_schema')).map(
    (row) => row.tablename,
  );
  const queries = [...statements]
    .map((statement) => statement.compile(postgresDialect(small.options.schema)))
    .filter((query) => /^(select|insert|update|delete)/.test(query.sql) && !query.sql.includes('(?'));
  expect(queries.length).toBeGreaterThan(100);

  const indexes = await sql('select indexname, indexdef from pg_indexes where schemaname = current_schema');
  const firstColumns = new Map(indexes.map(({ indexname, indexdef }) => [indexname, /\((\w+)/.exec(indexdef)[1]]));

  const found = [];
  const analyze = () => sql(`vacuum analyze ${tables}`);
  const addSome = () => waybill.queue('jobs').addMany(range(64).map((n) => ({ data: n, key: `k${n}` })));
  for (const change of [() => {}, addSome, analyze, () => sql('delete from jobs').then(analyze), addSome]) {
    await change();
    for (const { sql: text, parameters } of queries) {
      await sql(`deallocate all; prepare query as ${text}`).catch((error) => expect.fail(`${error}: ${text}`));
      const given = parameters.length > 0 ? `(${parameters.map(() => 'null')})` : '';
      const [{ Plan }] = (await sql(`explain (format json) execute query${given}`))[0]['QUERY PLAN'];
      found.push(...wholeScans(Plan, firstColumns).map((scan) => `${scan}: ${text}`));
    }
  }
  // Eviction weighs all that is stored, and rests for a hundred times as long as that takes.
  expect([...new Set(found)].filter((scan) => !/^packs: select sum|^mentions_cached: /.test(scan))).toEqual([]);
});
