import { mkdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ChunkStore } from '../../dist/blobs/chunk-store.js';
import { ManualClock } from '../support/clock.js';
import { flipBit, KiB, MiB, noise, packBytes, packsOf, sha256, tablesInUse } from '../support/content.js';
import { failure, never, range } from '../support/helpers.js';
import { onEachDatabase, onEachTarget } from '../support/targets.js';

/** Holds the next call of one of the chunk store's methods back, in an engine on this thread, until `resume` is called. */
function holdNext(method) {
  const [reached, resumed] = [Promise.withResolvers(), Promise.withResolvers()];
  const original = ChunkStore.prototype[method];
  const spy = vi.spyOn(ChunkStore.prototype, method).mockImplementationOnce(async function (...args) {
    reached.resolve();
    await resumed.promise;
    return original.apply(this, args);
  });
  onTestFinished(() => spy.mockRestore());
  return { reached: reached.promise, resume: resumed.resolve };
}

onEachTarget((newPlace) => {
  test('collection repacks what is still needed, and returns the rest', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    const bytes = noise(1, 6 * MiB);
    const [whole, part] = [await blobs.put(bytes), await blobs.put(bytes.subarray(0, MiB))];
    await blobs.delete(whole.id);
    await blobs.gc();
    expect(packBytes(place)).toBe(MiB);
    expect(sha256(await blobs.bytes(part.id))).toBe(sha256(bytes.subarray(0, MiB)));

    await blobs.delete(part.id);
    await blobs.gc();
    expect([packsOf(place), await tablesInUse(place)]).toEqual([[], []]);
  });

  test.each([
    ['a flipped bit', (path) => flipBit(path, 100_000)],
    ['a cut pack', (path) => truncateSync(path, 100_000)],
    ['a missing pack', rmSync],
  ])('%s gives an error that names the blob, and putting it again heals it', async (_, damage) => {
    const place = newPlace();
    const { blobs } = await place.open();
    const bytes = noise(2, MiB);
    const { id } = await blobs.put(bytes);
    const [pack] = packsOf(place);
    await blobs.put(noise(3, MiB));
    damage(pack);

    await expect(blobs.bytes(id)).rejects.toEqual(failure('DAMAGED', new RegExp(id)));
    expect(await blobs.verify()).toMatchObject({ blobs: 2, damaged: [id] });
    await blobs.gc();
    expect((await blobs.put(bytes)).newBytes).toBeGreaterThan(0);
    expect(sha256(await blobs.bytes(id))).toBe(sha256(bytes));
    expect((await blobs.verify()).damaged).toEqual([]);
  });
});

onEachDatabase((newPlace) => {
  test('a put never relies on a chunk that has gone bad unnoticed', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    for (const bytes of [noise(1, KiB), noise(2, MiB)]) {
      await blobs.put(bytes);
      for (const pack of packsOf(place)) flipBit(pack, 500);
      expect(sha256(await blobs.bytes((await blobs.put(bytes)).id))).toBe(sha256(bytes));
    }
  });

  test('it runs by itself, merges small packs, and ends an upload that was left', async () => {
    const [place, clock] = [newPlace(), new ManualClock()];
    const { blobs } = await place.open({ clock });
    const small = [];
    for (const n of range(64)) small.push(await blobs.put(Buffer.from(`file ${n}`)));
    await clock.tickUntil(() => packsOf(place).length === 1);
    expect(`${await blobs.bytes(small[7].id)}`).toBe('file 7');
    for (const { id } of small) await blobs.delete(id);
    await clock.tickUntil(() => packsOf(place).length === 0);

    const stop = new AbortController();
    async function* stalling() {
      yield noise(1, 9 * MiB);
      await never();
    }
    const putting = blobs.put(stalling(), { signal: stop.signal }).catch((error) => error);
    const sql = await place.connect();
    await expect.poll(async () => (await sql('select 1 from chunks')).length).toBeGreaterThan(0);
    stop.abort();
    expect(await putting).toEqual(failure('ABORTED'));
    await blobs.gc();
    expect([await Array.fromAsync(blobs.list()), packsOf(place).length]).toEqual([[], 1]);
    await clock.advance('25h');
    await clock.tickUntil(() => packsOf(place).length === 0);
  });

  test('a put keeps the chunks that it reuses, though their blob is collected meanwhile', async () => {
    const place = newPlace();
    const [{ blobs }, other] = [await place.open({ thread: false }), await place.open()];
    const bytes = noise(1, 2 * MiB);
    const old = await blobs.put(bytes.subarray(0, MiB));
    const { reached, resume } = holdNext('put');
    const putting = blobs.put(bytes);
    await reached;
    await other.blobs.delete(old.id);
    await other.blobs.gc();
    resume();
    const { id, newBytes } = await putting;
    expect(newBytes).toBeLessThan(1.3 * MiB);
    expect(sha256(await other.blobs.bytes(id))).toBe(sha256(bytes));
  });

  test('a read follows its chunks when their pack is repacked under it', async () => {
    const place = newPlace();
    const [{ blobs }, other] = [await place.open({ thread: false }), await place.open()];
    const bytes = noise(1, 4 * MiB);
    const whole = await blobs.put(bytes);
    const [pack] = packsOf(place);
    const part = await blobs.put(bytes.subarray(0, MiB));
    const { reached, resume } = holdNext('fetch');
    const reading = blobs.bytes(part.id);
    await reached;
    await other.blobs.delete(whole.id);
    await other.blobs.gc();
    expect(packsOf(place)).not.toContain(pack);
    resume();
    expect(sha256(await reading)).toBe(sha256(bytes.subarray(0, MiB)));
  });

  test('a damaged recipe is healed by a put, also for a job that has the blob', async () => {
    const place = newPlace();
    const waybill = await place.open();
    const [queue, sql] = [waybill.queue('jobs'), await place.connect()];
    for (const bytes of [noise(1, KiB), noise(2, MiB)]) {
      const id = await queue.add(1, { files: { f: bytes } });
      await sql('update blob_recipes set recipe = substr(recipe, 2)');
      await waybill.blobs.put(bytes);
      await waybill.blobs.gc();
      expect(sha256(await (await queue.get(id)).files.f.bytes())).toBe(sha256(bytes));
    }
  });

  test('a pack that can be neither read nor deleted is damage, and holds up no other', async () => {
    const place = newPlace();
    const { blobs } = await place.open({ clock: new ManualClock() });
    const { id } = await blobs.put(noise(1, MiB));
    const [pack] = packsOf(place);
    rmSync(pack);
    mkdirSync(pack);
    expect((await blobs.verify()).damaged).toEqual([id]);
    await blobs.delete(id);
    await expect(blobs.gc()).rejects.toEqual(failure('STORAGE_FAILED'));
    await blobs.delete((await blobs.put(noise(2, MiB))).id);
    await blobs.gc();
    expect(packsOf(place)).toEqual([pack]);
  });

  test('wrong or unreadable metadata deletes nothing that is needed', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    const bytes = noise(1, MiB);
    const [kept, garbled] = [await blobs.put(bytes), await blobs.put(noise(2, MiB))];
    const stranger = join(place.packFolder, 'not-ours');
    writeFileSync(stranger, 'mine');
    const sql = await place.connect();
    await sql('update packs set live = 0');
    await sql(
      `update blob_recipes set recipe = substr(recipe, 2) where blob = (select seq from blobs where id = '${garbled.id}')`,
    );
    await blobs.gc();
    expect(packBytes(place)).toBe(2 * MiB + 4);
    await expect(blobs.bytes(garbled.id)).rejects.toEqual(failure('DAMAGED'));
    expect((await blobs.verify()).damaged).toEqual([garbled.id]);

    await blobs.delete(garbled.id);
    await sql('alter table blob_holdings rename to lost');
    await expect(blobs.gc()).rejects.toEqual(failure('STORAGE_FAILED'));
    expect([packBytes(place), readFileSync(stranger, 'utf8')]).toEqual([2 * MiB + 4, 'mine']);
    expect(sha256(await blobs.bytes(kept.id))).toBe(sha256(bytes));
  });
});
