// Makes test/fixtures/VERSION: the folders of a hub and its site as a crash left them, and what they must be found to hold.
// Once a version is released its fixture must never be made again, since that is what later versions are held to.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { open, PermanentError } from 'waybill';
import { seal } from 'waybill/report';
import { serve } from 'waybill/server';
import { survey } from '../test/fixtures/survey.js';
import { ManualClock } from '../test/support/clock.js';
import { noise } from '../test/support/content.js';

// A node records the host of each worker.
os.hostname = () => 'fixture';
syncBuiltinESMExports();

const day = '2030-01-01';
const awkward = 'tab\t line\n "quoted" \\ é 😀';
const clock = new ManualClock(Date.parse(day));
const scratch = mkdtempSync(join(os.tmpdir(), 'waybill-fixture-'));
const nodes = {};
for (const name of ['hub', 'site']) nodes[name] = await open(join(scratch, 'live', name), { clock });
const { hub, site } = nodes;

const keys = await holdReports();
const token = await linkNodes();
await endJobs();
await leaveJobsOpen();
const permit = await placeKeys();

const expected = { at: clock.now(), token, permit, keys, hub: await survey(hub), site: await survey(site) };
for (const name of Object.keys(nodes)) copyAsAfterCrash(name);
await Promise.all([hub.close({ grace: 0 }), site.close()]);

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const fixture = join('test/fixtures', version);
mkdirSync(fixture, { recursive: true });
const anonymous = ['--owner=0', '--group=0', '--numeric-owner'];
execFileSync('tar', ['-czf', join(fixture, 'nodes.tar.gz'), ...anonymous, '-C', scratch, ...Object.keys(nodes)]);
writeFileSync(join(fixture, 'expected.json'), `${JSON.stringify(expected, null, 2)}\n`);
rmSync(scratch, { recursive: true });
console.log(`Made ${fixture}`);

/** Two reports are counted, and three are held: two for the next tick, and one that waits for a crowd. */
async function holdReports() {
  await hub.analyzer.configure('app/theme', { development: true });
  await hub.shuffler.configure('app/theme', { development: true, threshold: 2, every: '1h' });
  const keys = { shuffler: await hub.shuffler.publicKey(), analyzer: await hub.analyzer.publicKey() };
  const submit = async (crowd, value) =>
    hub.shuffler.submit(await seal({ topic: 'app/theme', crowd, value, day }, keys));

  for (const value of ['dark', 'light']) await submit('linux', value);
  await clock.advance('1h');
  await clock.tickUntil(async () => (await hub.shuffler.topics())[0].released === 2);
  for (const crowd of ['linux', 'linux', 'bsd']) await submit(crowd, 'dark');
  return keys;
}

/** The hub has the site's job and state. Then the link goes down, and both write on. */
async function linkNodes() {
  const server = await serve(hub, { grpc: '127.0.0.1:0', http: false, tokenFile: join(scratch, 'admin-token') });
  const allow = { add: ['scans'], read: ['config/**'], write: ['site/**'] };
  const { token } = await hub.tokens.create({ name: 'site-7', allow });
  await hub.state.put('config/theme', awkward, { files: { logo: noise('logo', 300) } });
  await hub.state.put('config/old', 1);
  await site.state.put('site/key', noise('key', 16), { ttl: '1w' });
  await site.queue('scans').add('sent', { key: 'customer', files: { scan: Buffer.alloc(300_000, 'scan') } });

  const link = await site.link(server.grpcUrl, { token, forward: ['scans'], state: ['config/**', 'site/**'] });
  await link.synced();
  await (await site.state.entry('config/theme')).files.logo.bytes();
  await link.close();
  await server.close();
  await hub.state.delete('config/old');
  await site.state.put('site/status', 'offline');
  await site.queue('scans').add('unsent', { key: 'customer', files: { scan: noise('scan', 500) } });
  return token;
}

async function endJobs() {
  const queue = hub.queue('ended');
  await queue.configure({ keep: { done: 'forever' }, attempts: 2, backoff: { delay: 0 } });
  await queue.cancel(await queue.add('cancelled'));
  const worker = queue.work(async (job) => {
    job.log(awkward);
    await job.progress({ step: 1 });
    if (job.data === 'dead') throw withoutPaths(new (job.attempt === 1 ? Error : PermanentError)(awkward));
    await job.attach('thumb', noise('thumb', 50));
    return job.data;
  });
  for (const data of [`${awkward}\0`, noise('bytes', 40), 'large '.repeat(20_000), 'dead']) await queue.add(data);
  await queue.drained();
  await worker.close();
  await hub.blobs.put(Buffer.concat([noise('blob', 2000), Buffer.alloc(300_000, 'blob')]), { name: awkward });
}

async function leaveJobsOpen() {
  const queue = hub.queue('open');
  const running = await queue.add('running', { key: 'line' });
  await new Promise((started) => queue.work(() => new Promise(started)));
  await queue.add('next in line', { key: 'line' });
  await queue.add('dependant', { after: [running] });
  await queue.add('waiting', { dedupe: { id: 'once', for: 'forever' }, timeout: '1h', startBy: '1w' });
  await queue.add('urgent', { priority: 5 });
  await queue.add('delayed', { debounce: { id: 'draft', delay: '10m' } });
  await queue.schedule('nightly', { cron: '30 2 * * *', timezone: 'UTC', data: 'scheduled' });
  await hub.queue('paused').pause();
  await hub.queue('paused').add('held');
}

async function placeKeys() {
  await hub.placement.join({ id: 'w1', url: 'http://w1.example', labels: { gpu: 'yes' }, capacity: 9 });
  await hub.checksums.set('key', 'doc-1', 'sum', { fence: await hub.placement.assign('doc-1') });
  await hub.placement.setGroup('doc-2', 'large');
  await hub.elections.try('digest', { for: '1w' });
  return hub.permits('download').issue({ docId: 'doc-1' }, { ttl: '1w' });
}

function withoutPaths(error) {
  return Object.assign(error, { stack: `${error}\n    at handler` });
}

/** Folding the logs into the databases keeps the archive small. */
function copyAsAfterCrash(name) {
  const folder = join(scratch, name);
  cpSync(join(scratch, 'live', name), folder, { recursive: true });
  for (const file of readdirSync(folder).filter((each) => each.endsWith('.db'))) {
    const database = new Database(join(folder, file));
    database.pragma('wal_checkpoint(truncate)');
    database.close();
  }
}
