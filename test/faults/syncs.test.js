import { dirname } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { mutate } from '../../torture/mutations.js';
import { startPostgres } from '../support/postgres-server.js';
import { startActor } from '../support/processes.js';
import { has, PostgresPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';
import { traceDisk } from '../support/trace.js';

/** Makes one call of each kind, each way. A call stores a marker of its own, which is said once it is acknowledged. */
async function acknowledgeEachKind({ waybill, say, require, args: { only } }) {
  const { randomBytes } = require('node:crypto');
  const { open } = require('waybill');
  const { seal } = require('waybill/report');
  const server = await require('waybill/server').serve(waybill, { grpc: '127.0.0.1:0', http: '127.0.0.1:0' });
  const { grpcUrl, httpUrl, token } = server;
  const [remote, site] = [await open(grpcUrl, { token, thread: false }), await open(':memory:', { thread: false })];
  const link = await site.link(grpcUrl, { token, forward: ['forwarded'], state: ['site/**'] });
  await waybill.shuffler.configure('topic', { development: true });
  await waybill.analyzer.configure('topic');
  const keys = { shuffler: await waybill.shuffler.publicKey(), analyzer: await waybill.analyzer.publicKey() };
  await waybill.placement.join({ id: 'w1' });
  await waybill.blobs.put(Buffer.from('creates the store'));

  const sealed = (crowd) => seal({ topic: 'topic', crowd, value: 1 }, keys);
  const content = (marker, size) => Buffer.concat([Buffer.from(marker), randomBytes(size)]);
  const onNode = (node) => ({
    add: (marker) => node.queue('jobs').add(marker),
    async completion(marker) {
      const queue = node.queue(randomBytes(4).toString('hex'));
      const id = await queue.add(1);
      // A worker closes once its outcomes are acknowledged. Nor may a reader see one before it is safe.
      const closed = new Promise((resolve) => {
        const worker = queue.work(() => setImmediate(() => resolve(worker.close())) && marker);
      });
      await Promise.race([closed, queue.waitForResult(id)]);
    },
    'small blob': (name) => node.blobs.put(content(name, 100), { name }),
    'large blob': (name) => node.blobs.put(content(name, 100_000), { name }),
    state: (marker) => node.state.put('key', marker),
    assignment: (marker) => node.placement.assign(marker),
    election: (marker) => node.elections.try(marker),
    report: async (marker) => node.shuffler.submit(await sealed(marker)),
  });
  async function http(method, path, body) {
    const reply = await fetch(`${httpUrl}/v1/${path}`, { method, body, headers: { authorization: `Bearer ${token}` } });
    if (!reply.ok) throw new Error(await reply.text());
  }
  const ways = {
    library: onNode(waybill),
    gRPC: onNode(remote),
    HTTP: {
      add: (marker) => http('POST', 'queues/jobs/jobs', marker),
      'small blob': (name) => http('PUT', `blobs/${name}`, content(name, 100)),
      state: (marker) => http('PUT', 'state/key', marker),
      report: async (marker) => http('POST', 'reports', await sealed(marker)),
    },
    link: {
      add: async (marker) =>
        site
          .queue('forwarded')
          .add(marker)
          .then(() => link.synced()),
      state: (marker) => site.state.put('site/key', marker).then(() => link.synced()),
    },
  };

  say('ready');
  await require('node:events').once(process.stdin, 'data');
  for (const [way, kinds] of Object.entries(ways)) {
    for (const [kind, call] of only && way !== only ? [] : Object.entries(kinds)) {
      const marker = `m${randomBytes(15).toString('hex')}x`;
      await call(marker);
      say('acknowledged', { name: `${way} ${kind}`, marker });
    }
  }
  say('done');
}

/** What is wrong with the order of writes and syncs before one acknowledgement. */
function flawOf(calls, { name, marker }) {
  // The head of a page may part a marker, and then leaves one half of it whole.
  const halves = [marker.slice(0, 16), marker.slice(16)];
  const written = (file) =>
    calls.find(({ path, bytes }) => file.test(path) && halves.some((half) => bytes.includes(half)));
  const isSynced = (file, after, before) =>
    calls.some(
      ({ isSync, path, began, ended }) => isSync && path === file && began > after.ended && ended < before.began,
    );

  const acknowledgement = calls.find(({ bytes }) => bytes.startsWith('["acknowledged"') && bytes.includes(marker));
  const rows = written(/\.db-wal$|\/pg_wal\//);
  if (!rows || !isSynced(rows.path, rows, acknowledgement)) return 'its rows were not synced';
  if (!name.endsWith('blob')) return undefined;
  const pack = written(/\/blobs\/[0-9a-f-]{36}$/);
  if (!pack || !isSynced(pack.path, pack, rows)) return 'its pack was not synced before its rows';
  return isSynced(dirname(pack.path), pack, rows) ? undefined : "its pack's folder was not synced before its rows";
}

/** Gives each call's name, with its flaw or 'safe'. With a `mutation`, only the library of a broken copy is called. */
async function trace({ place, pids = () => [] }, mutation) {
  const cwd = mutation && mutate(temporaryFolder(), mutation);
  const actor = startActor(place, acknowledgeEachKind, { cwd, args: { only: mutation && 'library' } });
  await actor.until('ready');
  const stop = await traceDisk([actor.child.pid, ...pids()]);
  actor.child.stdin.write('go');
  await actor.until('done');
  const calls = await stop();
  return Object.fromEntries(actor.said('acknowledged').map((each) => [each.name, flawOf(calls, each) ?? 'safe']));
}

const onSqlite = () => ({ place: new SqlitePlace() });

/** Its log writer sleeps long, so that it doesn't make up for a commit that fails to sync. */
async function onPostgres() {
  const server = await startPostgres({ wal_writer_delay: '10s', autovacuum: 'off' });
  onTestFinished(server.remove);
  return { place: new PostgresPlace(server.url), pids: server.pids };
}

function expectAllSafe(verdicts) {
  const names = Object.keys(verdicts);
  expect(names).toHaveLength(22);
  expect(verdicts).toEqual(Object.fromEntries(names.map((name) => [name, 'safe'])));
}

describe.skipIf(!has.strace)('each kind of acknowledgement follows the sync of what it wrote', () => {
  test('on SQLite', async () => expectAllSafe(await trace(onSqlite())));
  test.skipIf(!has.postgres)('on PostgreSQL', async () => expectAllSafe(await trace(await onPostgres())));
});

describe.skipIf(!has.strace)('the trace shows it when', () => {
  const unsynced = 'its rows were not synced';

  test.each([
    ['calls resolve before their commit', 'early-ack', { 'library add': unsynced, 'library state': unsynced }],
    ['SQLite does not sync its log', 'no-sync', { 'library add': unsynced, 'library completion': unsynced }],
    ['a pack is not synced', 'no-pack-sync', { 'library add': 'safe', 'library small blob': /its pack was/ }],
    ["a pack's folder is not synced", 'no-folder-sync', { 'library add': 'safe', 'library large blob': /folder/ }],
  ])('%s', async (_, mutation, expected) => {
    const verdicts = await trace(onSqlite(), mutation);
    for (const [name, verdict] of Object.entries(expected)) expect(verdicts[name], name).toMatch(verdict);
  });

  test.skipIf(!has.postgres)('PostgreSQL does not sync its log', async () => {
    expect(Object.values(await trace(await onPostgres(), 'no-sync'))).toContain(unsynced);
  });
});
