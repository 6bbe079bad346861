import { execFileSync } from 'node:child_process';
import { hash, randomInt } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { serve } from '../dist/server/index.js';
import { median } from './figures.js';
import { addsOnly, timed } from './workloads.js';

const keys = 1_000_000;
const keyOf = (n) => `site/${n % 200}/item/${n}`;
/** 100 bytes of JSON, which compress to about half. */
const value = (n) => hash('sha512', `${n}`).slice(0, 98);

const cpuSecondsOf = (pid) => {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15);
  return (Number(user) + Number(system)) / 100;
};
const peakMegabytesOf = (pid) => /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1000;

/** The share of a core that a process takes over 20 s, after 40 s in which it settles. */
async function idlePercentOf(pid, begin = () => {}) {
  await sleep(40_000);
  const before = cpuSecondsOf(pid);
  begin();
  await sleep(20_000);
  return (100 * (cpuSecondsOf(pid) - before)) / 20;
}

export async function findDifferences(client, { count, spanMs }) {
  const lacking = new Map();
  while (lacking.size < count) lacking.set(randomInt(keys), lacking.size % 2);
  const start = Date.now() - 86_400_000 - spanMs;
  const timeOf = (n) => start + (n * spanMs) / keys;
  const lacks = (side, n) => lacking.get(n) === side;
  const { found, ...figures } = await client.findDifferences({
    keys,
    keyOf,
    value,
    timeOf,
    lacks,
    differing: [...lacking.keys()],
  });
  if (found !== count) throw new Error(`It found ${found} of ${count} differences.`);
  return figures;
}

export async function putAll({ waybill }) {
  const [seconds] = await timed(async () => {
    for (let start = 0; start < keys; start += 1000) {
      await waybill.state.putMany(
        Array.from({ length: 1000 }, (_, n) => ({ key: keyOf(start + n), value: value(start + n) })),
      );
    }
  });
  return keys / seconds;
}

export async function fillThenIdle(nodes) {
  const spec = { module: 'waybill', url: nodes.hubFolder, workload: 'putAll' };
  const putManyRate = Number(
    execFileSync(process.execPath, [fileURLToPath(new URL('measure.js', import.meta.url)), JSON.stringify(spec)]),
  );
  const { pid, countedUrl, token, wire } = await nodes.startHub();
  const site = await nodes.open(nodes.siteFolder);
  const [seconds] = await timed(async () => (await site.link(countedUrl, { token, state: ['**'] })).synced());
  if ((await site.state.get(keyOf(keys - 1))) !== value(keys - 1)) throw new Error('The site was not filled.');

  const idlePercent = await idlePercentOf(process.pid, () => {
    wire.bytes = 0;
  });
  const megabytes = Math.max(peakMegabytesOf(pid), peakMegabytesOf(process.pid));
  return {
    rate: keys / seconds,
    putManyRate,
    overPutMany: keys / seconds / putManyRate,
    megabytes,
    bytesPerDigest: wire.bytes / 4,
    idlePercent,
  };
}

export async function idleSites(nodes) {
  const { pid, grpcUrl, token: admin } = await nodes.startHub();
  const hub = await nodes.open(grpcUrl, { token: admin });
  await hub.state.putMany(Array.from({ length: 1000 }, (_, n) => ({ key: `config/${n}`, value: value(n) })));
  for (let n = 0; n < 200; n++) {
    const { token } = await hub.tokens.create({
      name: `site-${n}`,
      allow: { read: ['config/**'], write: [`site/${n}/**`] },
    });
    const site = await nodes.open(':memory:', { thread: false });
    await site.state.putMany(
      Array.from({ length: 5000 }, (_, item) => ({ key: keyOf(n + 200 * item), value: value(item) })),
    );
    await (await site.link(grpcUrl, { token, state: ['config/**', `site/${n}/**`] })).synced();
  }
  const percent = await idlePercentOf(pid);
  const connected = (await hub.links.list()).filter((link) => link.connected).length;
  if (connected !== 200) throw new Error(`Only ${connected} sites are connected.`);
  return { percent, megabytes: peakMegabytesOf(pid) };
}

/** From calling `put` at a site until a watcher has the change: at its hub, and at another site. All are in this process. */
export async function linkedWatch(nodes) {
  const hub = await nodes.open(nodes.hubFolder);
  const { grpcUrl, token } = await serve(hub, { grpc: 0, http: false });
  const [writer, reader] = [await nodes.open(nodes.siteFolder), await nodes.open(`${nodes.siteFolder}-2`)];
  for (const site of [writer, reader]) await (await site.link(grpcUrl, { token, state: ['**'] })).synced();

  async function medianTo({ state }, key) {
    const changes = state.watch(key);
    const delays = [];
    for (let n = 0; n < 800; n++) {
      const seen = changes.next();
      await sleep(5);
      delays.push(1000 * (await timed(() => Promise.all([writer.state.put(key, n), seen])))[0]);
    }
    await changes.return();
    return median(delays.slice(400));
  }
  return { ms: await medianTo(hub, 'a'), twoLinksMs: await medianTo(reader, 'b') };
}

export async function puts(client) {
  const shape = { jobs: 200_000, callers: 64 };
  const values = Array.from({ length: 1000 }, (_, n) => value(n));
  let count = 0;
  const rateOf = async (key) =>
    (await addsOnly({ add: (data) => client.put(key(count++), data) }, { ...shape, make: (n) => values[n % 1000] }))
      .rate;
  const rate = await rateOf((n) => `item/${String(n).padStart(7, '0')}`);
  const figures = { rate, overwrites: await rateOf((n) => `status/${n % 1000}`), scattered: await rateOf(keyOf) };
  return client.add ? { ...figures, overAdds: rate / (await addsOnly(client, shape)).rate } : figures;
}
