// A field site, its hub and their vendor, in one process. The site takes scans while it is offline, the hub works
// them, and the vendor learns how they went without learning from whom.
//
//   npm run story [-- MEGABYTES]
import { randomBytes } from 'node:crypto';
import { mkdtemp, open as openFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { open } from 'waybill';
import { seal } from 'waybill/report';
import { serve } from 'waybill/server';

const megabytes = Number(process.argv[2] ?? 1000);
if (!Number.isInteger(megabytes) || megabytes < 1) {
  console.error('Usage: npm run story [-- MEGABYTES]');
  process.exit(2);
}

const folder = await mkdtemp(join(tmpdir(), 'waybill-story-'));
const [vendor, hub, site] = await Promise.all(['vendor', 'hub', 'site'].map((name) => open(join(folder, name))));
const anyPort = { grpc: '127.0.0.1:0', http: false, logger: pino({ level: 'warn' }) };
const [vendorServer, hubServer] = [await serve(vendor, anyPort), await serve(hub, anyPort)];

// The vendor counts reports, and the hub shuffles them. A real threshold is in the hundreds, and a real schedule daily.
await vendor.analyzer.configure('scans/outcome');
const release = await vendor.tokens.create({ name: 'hub', allow: { release: ['scans/*'] } });
const to = { url: vendorServer.grpcUrl, token: release.token };
await hub.shuffler.configure('scans/outcome', { to, public: true, threshold: 3, every: 0 });
const keys = { shuffler: await hub.shuffler.publicKey(), analyzer: await vendor.analyzer.publicKey() };

// The hub has two workers. A sticky queue gives each customer's jobs to the one that has their data loaded.
await hub.queue('scans').configure({ sticky: true });
const workers = await Promise.all(['north', 'south'].map(startWorker));
const allow = { add: ['scans'], read: ['site/7/**'] };
const { token } = await hub.tokens.create({ name: 'site-7', allow });

const scans = site.queue('scans');
const outbox = site.outbox(hubServer.grpcUrl);
const path = join(folder, 'scan.raw');
await writeFile(path, noise(megabytes));

for (const day of [1, 2, 3]) {
  const id = await scans.add({ day }, { key: 'customer-42', files: { scan: { path } } });
  console.log(`Day ${day}: offline, the site has stored a scan of ${megabytes} MB.`);

  const link = await site.link(hubServer.grpcUrl, { token, forward: ['scans'], state: ['site/7/**'] });
  const before = await link.status();
  const result = await scans.waitForResult(id);
  await link.synced();
  const sent = (await link.status()).bytesSent - before.bytesSent;
  await link.close();
  console.log(`  The link came up, and sent ${Math.ceil(sent / 1000).toLocaleString('en-US')} kB.`);
  console.log(
    `  Worker ${result.worker} read ${result.bytes} bytes, and ${result.warm ? 'had' : 'loaded'} the customer's data.`,
  );
  console.log(`  The site's status is now: ${await site.state.get('site/7/status')}.`);

  await outbox.add(await seal({ topic: 'scans/outcome', value: 'ok' }, keys));
  await changeHereAndThere(path);
}

while ((await vendor.analyzer.counts('scans/outcome')).length === 0) await sleep(100);
const [{ value, count }] = await vendor.analyzer.counts('scans/outcome');
console.log(`The vendor has counted ${count} scans as ${value}, and can't tell from where.`);

for (const closable of [site, ...workers, hubServer, hub, vendorServer, vendor]) await closable.close();
await rm(folder, { recursive: true });

async function startWorker(name) {
  const waybill = await open(join(folder, 'hub'));
  const loaded = new Set();
  waybill.queue('scans').work(async ({ key, data, files, origin }) => {
    const warm = loaded.has(key);
    loaded.add(key);
    let bytes = 0;
    for await (const piece of files.scan.stream()) bytes += piece.length;
    await waybill.state.put(`${origin.replace('-', '/')}/status`, `scan ${data.day} is done`);
    return { worker: name, warm, bytes };
  });
  return waybill;
}

function* noise(count) {
  for (let n = 0; n < count; n++) yield randomBytes(1e6);
}

async function changeHereAndThere(path) {
  const file = await openFile(path, 'r+');
  for (let n = 0; n < 20; n++)
    await file.write(randomBytes(100), 0, 100, Math.floor(Math.random() * (megabytes * 1e6 - 100)));
  await file.close();
}
