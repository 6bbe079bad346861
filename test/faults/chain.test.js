import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { scanOf, sha256 } from '../support/content.js';
import { countsOf, range, seeded, tally } from '../support/helpers.js';
import { cutAfter } from '../support/nodes.js';
import { freePort } from '../support/ports.js';
import { startActor } from '../support/processes.js';
import { startProxy } from '../support/proxy.js';
import { has, PostgresPlace, SqlitePlace } from '../support/targets.js';

// For a long run: KILLS=200 SEED=7 npx vitest run faults/chain

const kills = Number(process.env.KILLS ?? 6);
const keys = 4;

/** One node, in a process of its own. The site adds jobs, and the hub works them. */
async function runNode({ waybill, queue, say, sleep, require, args: { role, port, up, from, keys } }) {
  const { scanOf, sha256 } = require('./test/support/content.js');
  if (port)
    await require('waybill/server').serve(waybill, {
      grpc: port,
      http: false,
      logger: require('pino')({ level: 'silent' }),
    });
  if (up) await waybill.link(up.url, { token: up.token, forward: ['jobs'] });
  say('up');

  if (role === 'hub') {
    const handle = async ({ data, key, files, attach }) => {
      say('ran', [key, data]);
      const bytes = await files.scan?.bytes();
      if (bytes) await attach('copy', Buffer.concat([bytes, Buffer.of(1)]));
      return { by: Math.random(), digest: bytes && sha256(bytes) };
    };
    queue.work(handle, { concurrency: 4 });
  }
  for (let n = from; role === 'site' && from !== undefined; n++, await sleep(25)) {
    const files = n % 7 === 0 ? { scan: scanOf(n) } : undefined;
    say('added', [await queue.add(n, { key: `k${n % keys}`, files }), n]);
  }
}

test('over a chain of three nodes, with kills and cuts, each job has one outcome, in order, with its files', {
  timeout: 120_000 + kills * 10_000,
}, async () => {
  const random = seeded(process.env.SEED ?? 1);
  const places = {
    site: new SqlitePlace(),
    relay: has.postgres ? new PostgresPlace() : new SqlitePlace(),
    hub: new SqlitePlace(),
  };
  const [observers, settings] = [{}, { site: {}, relay: {}, hub: {} }];
  let cuts = 0;
  for (const role of Object.keys(places)) observers[role] = await places[role].open({ thread: false });
  await observers.hub.queue('jobs').configure({ loneLosses: 1000 });
  for (const [below, above] of [
    ['site', 'relay'],
    ['relay', 'hub'],
  ]) {
    settings[above].port = await freePort();
    const { port } = await startProxy(
      settings[above].port,
      cutAfter(
        () => random() ** 2 * 700_000,
        () => cuts++,
      ),
    );
    const { token } = await observers[above].tokens.create({ name: below, allow: { add: ['jobs'] } });
    settings[below].up = { url: `grpc://127.0.0.1:${port}`, token };
  }

  const lives = { site: [], relay: [], hub: [] };
  async function restart(role, adding = true) {
    const last = lives[role].at(-1);
    last?.kill();
    await last?.exited;
    const from = adding ? 100_000 * lives[role].length : undefined;
    const args = { role, ...settings[role], from, keys };
    lives[role].push(startActor(places[role], runNode, { args, options: { lease: 1000, thread: false } }));
    await lives[role].at(-1).until('up');
  }
  await Promise.all(Object.keys(places).map((role) => restart(role)));
  for (const kill of range(kills)) {
    await sleep(200 + random() * 1200);
    await restart(Object.keys(places)[kill % 3]);
  }
  await restart('site', false);
  const [atSite, atRelay, atHub] = Object.values(observers).map((waybill) => waybill.queue('jobs'));
  await atSite.drained();

  const done = await Array.fromAsync(atSite.list({ state: 'done' }));
  const acknowledged = lives.site.flatMap((life) => life.said('added'));
  expect(Math.min(acknowledged.length / 30, cuts / 3)).toBeGreaterThan(1);
  expect(done.map(({ id, data }) => [id, data])).toEqual(expect.arrayContaining(acknowledged));
  for (const queue of [atSite, atRelay, atHub]) expect(await countsOf(queue)).toEqual({ done: done.length });

  for (const { id, data: n, result, files } of done) {
    expect(result).toEqual((await atHub.get(id)).result);
    if (n % 7 !== 0) continue;
    expect(result.digest).toBe(sha256(scanOf(n)));
    expect(sha256(await files.copy.bytes())).toBe(sha256(Buffer.concat([scanOf(n), Buffer.of(1)])));
  }
  // Only a kill of the hub's own worker makes a job run again, and then before the next of its key.
  const runs = lives.hub.flatMap((life) => life.said('ran'));
  for (const key of range(keys).map((n) => `k${n}`)) {
    const order = runs.filter(([ofKey]) => ofKey === key).map(([, n]) => n);
    expect(order).toEqual(order.toSorted((a, b) => a - b));
  }
  for (const life of lives.hub)
    expect(Object.values(tally(life.said('ran'))).filter((count) => count > 1).length).toBeLessThanOrEqual(
      keys * life.said('error').filter((code) => code === 'LEASE_LOST').length,
    );
  expect(
    Object.values(lives)
      .flat()
      .flatMap((life) => life.said('error'))
      .filter((code) => !['UNAVAILABLE', 'LEASE_LOST'].includes(code)),
  ).toEqual([]);
});
