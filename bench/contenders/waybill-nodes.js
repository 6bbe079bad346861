import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect as connectTo } from '../../dist/db/connect.js';
import { open } from '../../dist/index.js';
import { Connection } from '../../dist/links/wire/connection.js';
import { merge } from '../../dist/state/rules/merge.js';
import { Scopes } from '../../dist/state/rules/scopes.js';
import { ticksPerMs } from '../../dist/state/stamps.js';
import { startWire } from '../wire.js';
import { timed } from '../workloads.js';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** A site in this process, and a hub that `waybill serve` runs, behind a proxy that counts bytes. */
export function connect({ url: folder }) {
  const closers = [];
  const nodes = { folder, hubFolder: join(folder, 'hub'), siteFolder: join(folder, 'site') };

  nodes.startHub = async (path = nodes.hubFolder, shape = undefined) => {
    const server = spawn(process.execPath, [main, 'serve', '--url', path, '--grpc', '0', '--http', 'off']);
    const { pid, grpcUrl, tokenFile } = JSON.parse((await once(server.stdout, 'data'))[0]);
    server.stdout.resume();
    closers.push(() => server.kill() && once(server, 'exit'));
    const wire = await startWire(new URL(grpcUrl).port, shape);
    return {
      pid,
      grpcUrl,
      wire,
      countedUrl: `grpc://127.0.0.1:${wire.port}`,
      token: readFileSync(tokenFile, 'utf8').trim(),
    };
  };

  /** A site that can forward its `jobs` to a hub, with a token that may do only that. */
  nodes.startPair = async (name, shape) => {
    const { wire, grpcUrl, countedUrl, token: admin } = await nodes.startHub(join(folder, `${name}-hub`), shape);
    const hub = await nodes.open(grpcUrl, { token: admin });
    const { token } = await hub.tokens.create({ name: 'site', allow: { add: ['jobs'] } });
    const site = await nodes.open(join(folder, `${name}-site`), { onError() {} });
    return {
      wire,
      hub,
      site,
      jobs: site.queue('jobs'),
      link: () => site.link(countedUrl, { token, forward: ['jobs'] }),
    };
  };

  /** The old version goes as a job's file too. Sending includes storing the file at the site. */
  nodes.holdOld = async (old, senderKeepsIt) => {
    const { wire, hub, site, jobs, link } = await nodes.startPair('edited');
    const running = await link();
    const worker = hub.queue('jobs').work(() => {});
    nodes.send = async (path) => {
      const id = await jobs.add(0, { files: { dump: { path } } });
      await running.synced();
      return id;
    };
    nodes.received = async (id) => (await hub.queue('jobs').get(id)).files.dump.stream();
    await jobs.waitForResult(await nodes.send(old));
    await worker.close();
    if (!senderKeepsIt) await jobs.purge({ state: 'done' }).then(() => site.blobs.gc());
    return wire;
  };

  nodes.open = async (...args) => {
    const waybill = await open(...args);
    closers.push(() => waybill.close());
    return waybill;
  };

  nodes.close = async () => {
    for (const close of closers.reverse()) await close();
  };

  /** Its time and bytes also take in connecting, reading both databases, and moving and storing what it finds. */
  nodes.findDifferences = async (sets) => {
    const { countedUrl, token, wire } = await nodes.startHub();
    // Inline, so that its calls can be counted.
    const site = await nodes.open(nodes.siteFolder, { thread: false });
    const link = () => site.link(countedUrl, { token, state: ['**'] });
    const first = await link();
    await first.synced();
    await first.close();
    for (const [side, path] of [nodes.siteFolder, nodes.hubFolder].entries()) await fill(path, side, sets);

    const calls = [];
    const { call } = Connection.prototype;
    Connection.prototype.call = function (name, request) {
      if (['digest', 'open', 'narrow', 'settle'].includes(name)) calls.push(name);
      return call.call(this, name, request);
    };
    wire.bytes = 0;
    const [seconds] = await timed(async () => (await link()).synced());
    const kilobytes = wire.bytes / 1000;

    const hub = await nodes.open(nodes.hubFolder);
    const values = await Promise.all(
      sets.differing.flatMap((n) => [site, hub].map(({ state }) => state.get(sets.keyOf(n)))),
    );
    return {
      seconds,
      kilobytes,
      roundTrips: calls.lastIndexOf('settle') + 1,
      found: values.filter(Boolean).length - sets.differing.length,
    };
  };
  return nodes;
}

/** Gives a node its writes as if a third had sent them, so that no cursor knows of any difference. */
async function fill(folder, side, { keys, timeOf, lacks, keyOf, value }) {
  const db = await connectTo({ kind: 'sqlite', file: join(folder, 'waybill.db') }, { busyTimeoutMs: 15_000 });
  const [scopes, node] = [new Scopes(), '0'.repeat(16)];
  for (let start = 0; start < keys; start += 10_000) {
    const entries = Array.from({ length: 10_000 }, (_, n) => start + n)
      .filter((n) => !lacks(side, n))
      .map((n) => ({ key: keyOf(n), json: JSON.stringify(value(n)), stamp: Math.floor(timeOf(n) * ticksPerMs), node }));
    await db.write((tx) => merge(tx, scopes, 60_000, [{ source: node, entries }]));
  }
  await db.close();
}
