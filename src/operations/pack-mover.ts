import { crc32 } from 'node:zlib';
import { checkStore } from '../blobs/open-chunk-store.js';
import { measurePacks, type StoredPack, storedPacks } from '../blobs/stored-packs.js';
import { isBeside, type Location, openStore, type Store } from '../blobs/stores/store.js';
import { statement } from '../blobs/tables.js';
import type { Transactor } from '../db/database.js';
import { demand, hasCode, WaybillError } from '../support/errors.js';
import { inParallel } from '../support/in-parallel.js';
import { differenceError } from './copy-rows.js';
import { type ProgressOptions, startStage } from './progress.js';

/** What a backup or a copy holds. */
export interface Moved {
  rows: number;
  packs: number;
  blobBytes: number;
  /** Those that were missing or changed in the source. They are copied as they are. */
  damagedChunks: number;
}

const packsAtOnce = 4;
const nameTheSource = "Say where they are with --blobs, or with --from-blobs if that is the target's";

/** These say which store a node has and who is reading it, so they don't hold for its copy. */
const forgetStore = (['blobStore', 'packHolds'] as const).map((table) => statement((db) => db.deleteFrom(table)));

/** Takes a node's packs to another store, which becomes its copy's own. */
export class PackMover implements Disposable {
  readonly #stores: { from: Store; to: Store; beside: boolean } | undefined;

  /** Refuses now whatever would make the move fail or do harm. */
  static async open(source: Transactor, from: Location | undefined, to: Location | undefined): Promise<PackMover> {
    if ((await measurePacks(source)).packs === 0) return new PackMover(undefined);
    demand(!!from, `This node has files. ${nameTheSource}`);
    demand(!!to, 'This node has files. Give --blobs, as s3://bucket/prefix or the path of a shared folder');
    const [reading, writing] = [from as Location, to as Location];
    const stores = { from: await openStore(reading), to: await openStore(writing), beside: isBeside(writing) };
    await checkStore(source, stores.from, isBeside(reading)).catch((error) => {
      // Its own remedy, to let this store take over, would make a copy with no files.
      demand(
        !hasCode(error, 'INVALID_ARGUMENT'),
        `The source's files are not in ${stores.from.label}. ${nameTheSource}`,
      );
      throw error;
    });
    // Two nodes with one pack would each delete it when done with it.
    await inParallel(storedPacks(source), packsAtOnce, async ({ id }) => {
      if (stores.beside || (await stores.to.size(id)) === undefined) return;
      throw new WaybillError(
        'ALREADY_EXISTS',
        `${stores.to.label} is not empty: it holds this node's files already. Give the copy a place of its own.`,
      );
    });
    return new PackMover(stores);
  }

  private constructor(stores: { from: Store; to: Store; beside: boolean } | undefined) {
    this.#stores = stores;
  }

  /** Moves the packs that `copy` has rows for. With `compare` each is read back. */
  async move(copy: Transactor, compare: boolean, progress: ProgressOptions): Promise<Omit<Moved, 'rows'>> {
    await copy.write((tx) => {
      for (const each of forgetStore) tx.run(each, {});
    });
    const { packs, bytes } = await measurePacks(copy);
    const moved = { packs, blobBytes: bytes, damagedChunks: 0 };
    if (!this.#stores) return moved;

    const { from, to, beside } = this.#stores;
    const copied = startStage(progress, { name: 'blobs', unit: 'bytes', total: bytes });
    await inParallel(storedPacks(copy), packsAtOnce, async (pack) => {
      const data = await readPack(from, pack);
      const damaged = pack.chunks.filter(
        ({ start, length, crc }) => crc !== crc32(data.subarray(start, start + length)),
      );
      moved.damagedChunks += damaged.length;
      await to.put(pack.id, [data]);
      if (compare && !data.equals(await readPack(to, pack))) throw differenceError(`the pack ${pack.id} has changed`);
      copied(pack.bytes);
    });
    await checkStore(copy, to, beside);
    return moved;
  }

  /** Deletes all that `move` may have put. */
  async undo(source: Transactor): Promise<void> {
    const to = this.#stores?.to;
    if (to) await inParallel(storedPacks(source), packsAtOnce, ({ id }) => to.delete(id));
  }

  [Symbol.dispose](): void {
    this.#stores?.from.close?.();
    this.#stores?.to.close?.();
  }
}

async function readPack(store: Store, { id, bytes }: StoredPack): Promise<Buffer> {
  const room = Buffer.allocUnsafeSlow(bytes);
  return room.subarray(0, await store.read(id, 0, room));
}
