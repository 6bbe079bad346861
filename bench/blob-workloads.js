import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createReadStream, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { digestOf, GiB, sampleFiles } from './sample-files.js';
import { timed } from './workloads.js';

/** SQLite's log is left out, since it is reused and doesn't grow with what is stored. Its content is counted. */
function megabytesIn({ folder, checkpoint }) {
  checkpoint?.();
  const files = readdirSync(folder, { recursive: true }).filter((name) => !name.endsWith('-wal'));
  return (
    files.reduce((sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0), 0) / 1e6
  );
}

async function inScratchFolder(use) {
  const folder = mkdtempSync(join(tmpdir(), 'waybill-bench-'));
  return use(folder).finally(() => rmSync(folder, { recursive: true }));
}

/** A virtual machine may be slow to hand out memory that has lain idle, so the page cache gets some that has not. */
function timedWarm(work) {
  const path = join(tmpdir(), `waybill-bench-${process.pid}`);
  execFileSync('dd', ['if=/dev/zero', `of=${path}`, 'bs=4M', 'count=400'], { stdio: 'ignore' });
  rmSync(path);
  return timed(work);
}

export async function versions(client) {
  const { original, edited } = await sampleFiles();
  // Everyone finds the files in the page cache, and nothing waiting to be written.
  const [digest] = [await digestOf(createReadStream(original)), await digestOf(createReadStream(edited))];
  execFileSync('sync');

  const [putSeconds, stored] = await timedWarm(() => client.putFile(original));
  const storedMegabytes = megabytesIn(client);
  const [editedSeconds] = await timedWarm(() => client.putFile(edited));
  const addedMegabytes = megabytesIn(client) - storedMegabytes;
  return inScratchFolder(async (folder) => {
    const [restoreSeconds, restored] = await timedWarm(() => client.restore(stored, original, folder));
    if ((await digestOf(restored)) !== digest) throw new Error('The restored file differs.');
    return { putSeconds, editedSeconds, restoreSeconds, storedMegabytes, addedMegabytes };
  });
}

/** The tar, again and again, with a byte changed in every 4 KiB so that nothing repeats. */
export async function hugeBlob({ waybill }, { gibibytes }) {
  const { original } = await sampleFiles();
  async function* source() {
    for (let round = 0; round < gibibytes; round++) {
      for await (const piece of createReadStream(original, { highWaterMark: 2 ** 20 })) {
        for (let at = 0; at < piece.length; at += 4096) piece[at] += round;
        yield piece;
      }
    }
  }
  const [putSeconds, { id }] = await timed(() => waybill.blobs.put(source()));
  let bytes = 0;
  const [readSeconds] = await timed(async () => {
    for await (const piece of waybill.blobs.stream(id)) bytes += piece.length;
  });
  if (bytes !== gibibytes * GiB) throw new Error('The blob has another size.');
  return { megabytes: process.resourceUsage().maxRSS / 1000, putSeconds, readSeconds };
}

export async function smallFiles(client) {
  const putAll = async (count) => {
    const files = Array.from({ length: count }, () => Buffer.from(randomBytes(2048).toString('hex')));
    const caller = async () => {
      while (files.length > 0) await client.putBytes(files.pop());
    };
    return count / (await timed(() => Promise.all(Array.from({ length: 64 }, caller))))[0];
  };
  await putAll(1000);
  return { rate: await putAll(10_000) };
}

export async function pickupDuringPut(client) {
  const { original } = await sampleFiles();
  return pickupsDuring(client, () => client.putFile(original));
}

/** How long one job at a time takes to reach its handler, for as long as `load` runs. */
export async function pickupsDuring(client, load) {
  let started;
  const stop = client.work(1, () => started(performance.now()));
  const pickup = async () => {
    const handled = new Promise((resolve) => {
      started = resolve;
    });
    const start = performance.now();
    await client.add({});
    return (await handled) - start;
  };
  for (let n = 0; n < 100; n++) await pickup();

  let loaded = true;
  const loading = load().finally(() => {
    loaded = false;
  });
  const delays = [];
  for (; loaded; await sleep(2)) delays.push(await pickup());
  await Promise.all([loading, stop()]);
  delays.sort((a, b) => a - b);
  return { p99Ms: delays[Math.floor(delays.length * 0.99)], medianMs: delays[delays.length >> 1], jobs: delays.length };
}
