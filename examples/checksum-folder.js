// Checksums every file in a folder, one durable job a file, and reports the files that are copies.
// Kill it at any point and run it again: it goes on from where it was.
//
//   npm start [-- FOLDER]
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { open, PermanentError } from 'waybill';

const given = process.argv[2];
// npm runs a script in the package's folder, and tells it where the user was.
const folder = given ? resolve(process.env.INIT_CWD ?? '', given) : fileURLToPath(new URL('..', import.meta.url));
if (!(await stat(folder).catch(() => undefined))?.isDirectory()) {
  console.error(`${folder} is not a folder. Usage: npm start [-- FOLDER]`);
  process.exit(2);
}

const waybill = await open();
const queue = waybill.queue(`checksums/${createHash('sha256').update(folder).digest('hex').slice(0, 12)}`);

// A run is a paused queue that fills, and then resumes. So jobs in a queue that isn't paused are a whole run.
const before = await queue.counts();
if (before.waiting + before.running + before.delayed > 0 && !(await queue.isPaused())) {
  console.log(`Resuming in ${folder}: ${before.done} files were done already.`);
  if (before.running > 0) console.log(`${before.running} were running, and return once their 10 s lease ends.`);
} else {
  console.log(`Checksumming ${folder}`);
  await queue.pause();
  for (const state of ['waiting', 'done', 'dead']) await queue.purge({ state });
  await addFiles(folder);
  await queue.resume();
}

queue.work(checksum, { concurrency: 8 });
process.once('SIGINT', async () => {
  await waybill.close();
  console.log('\nStopped. Run it again to go on.');
  process.exit(130);
});

const progress = setInterval(showProgress, process.stdout.isTTY ? 100 : 1000);
await queue.drained().catch((error) => (error.code === 'CLOSED' ? new Promise(() => {}) : Promise.reject(error)));
clearInterval(progress);
await showProgress();
await printSummary();
await waybill.close();

async function addFiles(parent) {
  const entries = await readdir(parent, { withFileTypes: true }).catch((error) => {
    console.error(`Skipped: ${error.message}`);
    return [];
  });
  await Promise.all(
    entries.filter((entry) => entry.isFile()).map(({ name }) => queue.add({ path: join(parent, name) })),
  );
  for (const entry of entries) {
    if (entry.isDirectory() && !['.git', 'waybill-data'].includes(entry.name)) await addFiles(join(parent, entry.name));
  }
}

async function checksum({ data, signal }) {
  const hash = createHash('sha256');
  let bytes = 0;
  try {
    for await (const chunk of createReadStream(data.path, { signal })) {
      hash.update(chunk);
      bytes += chunk.length;
    }
  } catch (error) {
    throw ['ENOENT', 'EACCES'].includes(error.code) ? new PermanentError(error.message) : error;
  }
  return { sha256: hash.digest('hex'), bytes };
}

async function showProgress() {
  const counts = await queue.counts().catch(() => undefined);
  if (!counts) return;
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const line = `${counts.done + counts.dead}/${total} files`;
  process.stdout.write(process.stdout.isTTY ? `\r${line}` : `${line}\n`);
}

async function printSummary() {
  const contents = new Map();
  for await (const { data, result } of queue.list({ state: 'done' })) {
    const seen = contents.get(result.sha256) ?? { path: data.path, bytes: result.bytes, files: 0 };
    contents.set(result.sha256, { ...seen, files: seen.files + 1 });
  }
  const groups = [...contents.values()];
  const sum = (of) => groups.reduce((total, group) => total + of(group), 0);
  const wasted = ({ bytes, files }) => bytes * (files - 1);
  const size = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

  console.log(`\nChecksummed ${sum(({ files }) => files)} files, ${size(sum(({ bytes, files }) => bytes * files))}.`);
  console.log(`${sum(({ files }) => files - 1)} are copies of another, and take ${size(sum(wasted))}.`);
  for (const group of groups
    .filter(wasted)
    .sort((a, b) => wasted(b) - wasted(a))
    .slice(0, 3)) {
    console.log(`  ${group.files} x ${JSON.stringify(relative(folder, group.path))}`);
  }
  const { dead } = await queue.counts();
  if (dead > 0) console.log(`${dead} could not be read. See: npx waybill jobs list ${queue.name} --state dead`);
}
