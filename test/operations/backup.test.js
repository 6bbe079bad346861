import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { backup } from '../../dist/operations/backup.js';
import { PackMover } from '../../dist/operations/pack-mover.js';
import { flipBit, MiB, noise, packsOf } from '../support/content.js';
import { failure } from '../support/helpers.js';
import { mountSmallDisk } from '../support/small-disk.js';
import { has, onEachDatabase, SqlitePlace, temporaryFolder } from '../support/targets.js';
import { populate, storageOf, survey } from '../support/whole-node.js';

const inline = { thread: false };

onEachDatabase((newPlace) => {
  test('a backup holds all of a node, and opens as one', async () => {
    const [place, saved] = [newPlace(), new SqlitePlace()];
    const waybill = await place.open(inline);
    await populate(waybill);

    expect(await backup(storageOf(place), storageOf(saved))).toMatchObject({ packs: 3, damagedChunks: 0 });
    const restored = await saved.open({ ...inline, create: false });
    expect(await survey(restored)).toEqual(await survey(waybill));
    await restored.queue('jobs').add('more', { files: { more: noise('more', 9) } });
    expect((await restored.blobs.verify()).damaged).toEqual([]);
  });

  test('a backup of a node at work is of one instant, after all that was acknowledged', async () => {
    const [place, saved] = [newPlace(), new SqlitePlace()];
    const waybill = await place.open();
    let [flows, writing] = [0, true];
    const writer = (async () => {
      for (; writing; flows++) {
        const job = { data: flows, files: { own: noise(flows, 100) } };
        await waybill.addFlow([
          { queue: 'left', ...job },
          { queue: 'right', ...job },
        ]);
      }
    })();
    await expect.poll(() => flows).toBeGreaterThan(20);
    const acknowledged = flows;
    await backup(storageOf(place), storageOf(saved));
    writing = false;
    await writer;

    const restored = await saved.open(inline);
    const jobs = await Array.fromAsync(restored.queue('left').list());
    expect(jobs.length).toBeGreaterThanOrEqual(acknowledged);
    expect((await restored.queue('right').counts()).waiting).toBe(jobs.length);
    for (const { data, files } of jobs) expect(await files.own.bytes()).toEqual(noise(data, 100));
  });

  test('a blob that is deleted during a backup is in it, and is collected afterwards', async () => {
    const [place, saved] = [newPlace(), new SqlitePlace()];
    const { blobs } = await place.open(inline);
    const { id } = await blobs.put(noise(1, 100));
    const { move } = PackMover.prototype;
    onTestFinished(() => vi.restoreAllMocks());
    vi.spyOn(PackMover.prototype, 'move').mockImplementation(async function (...args) {
      await blobs.delete(id);
      await blobs.gc();
      return move.apply(this, args);
    });

    await backup(storageOf(place), storageOf(saved));
    expect(await (await saved.open(inline)).blobs.bytes(id)).toEqual(noise(1, 100));
    await blobs.gc();
    expect(packsOf(place)).toEqual([]);
  });

  test('a backup of nothing makes nothing', async () => {
    const saved = new SqlitePlace();
    await expect(backup(storageOf(newPlace()), storageOf(saved))).rejects.toEqual(failure('NOT_FOUND'));
    expect(existsSync(saved.url)).toBe(false);
  });
});

async function nodeWithBlobs() {
  const place = new SqlitePlace();
  const waybill = await place.open(inline);
  for (const seed of [1, 2, 3]) await waybill.blobs.put(noise(seed, 100));
  await waybill.queue('jobs').add(noise(1, MiB));
  return { place, waybill, saved: new SqlitePlace() };
}

test('damaged and missing chunks are counted, and the rest is backed up', async () => {
  const { place, saved } = await nodeWithBlobs();
  const [changed, lost] = packsOf(place);
  flipBit(changed, 0);
  rmSync(lost);

  expect((await backup(storageOf(place), storageOf(saved))).damagedChunks).toBe(2);
  expect(await (await saved.open(inline)).blobs.verify()).toMatchObject({ blobs: 3, damaged: { length: 2 } });
});

test('a damaged database is not passed off as a backup', async () => {
  const { place, waybill, saved } = await nodeWithBlobs();
  await waybill.close();
  // In a large value, each page begins with the number of the next.
  flipBit(place.file, 8192 * 150);
  await expect(backup(storageOf(place), storageOf(saved))).rejects.toEqual(failure('STORAGE_FAILED', /damaged/));
  expect(existsSync(saved.url)).toBe(false);
});

test('only its owner can read a backup, even in a folder that is open to all', async () => {
  const { place, saved } = await nodeWithBlobs();
  mkdirSync(saved.url, { mode: 0o755 });
  await backup(storageOf(place), storageOf(saved));
  expect(readdirSync(saved.url).map((name) => statSync(join(saved.url, name)).mode & 0o077)).toEqual([0, 0]);
});

test('a folder that is not empty is left as it is', async () => {
  const { place, saved } = await nodeWithBlobs();
  mkdirSync(saved.url);
  writeFileSync(join(saved.url, 'notes'), 'mine');
  for (const target of [saved, place]) {
    await expect(backup(storageOf(place), storageOf(target))).rejects.toEqual(failure('ALREADY_EXISTS', /not empty/));
  }
  expect(readdirSync(saved.url)).toEqual(['notes']);
});

test('until it is whole a backup does not open, and one that is stopped leaves nothing', async () => {
  const { place, saved } = await nodeWithBlobs();
  const stop = new AbortController();
  const onProgress = ({ name }) => name === 'blobs' && stop.abort(readdirSync(saved.url));

  const backingUp = backup(storageOf(place), storageOf(saved), { onProgress, signal: stop.signal });
  await expect(backingUp).rejects.toEqual(failure('ABORTED'));
  expect(stop.signal.reason).toEqual(['unfinished']);
  expect(existsSync(saved.url)).toBe(false);
});

test.skipIf(!has.mount)('a node with a full disk can be backed up, and a full target keeps nothing', async () => {
  const disk = temporaryFolder();
  mountSmallDisk(disk);
  const [place, saved] = [new SqlitePlace(join(disk, 'data')), new SqlitePlace()];
  const queue = await place.queue(inline);
  await queue.add('kept', { files: { scan: noise(1, 100) } });
  expect(() => writeFileSync(join(disk, 'rest'), Buffer.alloc(4 * MiB))).toThrow(/ENOSPC/);

  await backup(storageOf(place), storageOf(saved));
  expect(await Array.fromAsync((await saved.queue(inline)).list())).toMatchObject([{ data: 'kept' }]);
  const beside = new SqlitePlace(join(disk, 'saved'));
  await expect(backup(storageOf(saved), storageOf(beside))).rejects.toEqual(failure('DISK_FULL'));
  expect(existsSync(beside.url)).toBe(false);
});
