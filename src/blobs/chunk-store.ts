import { randomUUID } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { Database } from '../db/database.js';
import type { Transaction } from '../db/transaction.js';
import { Batcher } from '../support/batcher.js';
import type { EncodedChunk, Parcel } from './messages.js';
import { abandonPack, confirmPack, reservePack } from './rules/packs.js';
import type { Store } from './stores/store.js';
import type { ChunkRow } from './tables.js';

/** Records chunks whose bytes are now durable. It is a rule, so it may be run again. */
export type Recorder<Result> = (tx: Transaction, chunks: ChunkRow[]) => Promise<Result>;

interface Put {
  parcel: Parcel;
  record: Recorder<unknown>;
}

/** How many reads one fetch has under way. */
const maxReads = 8;

/** What sizes a pack. A chunk's rows cost about as much as 4 KiB of its bytes. */
export const weightOfPack = (bytes: number, chunks: number) => bytes + chunks * 4096;

/** Moves chunks' bytes into packs and out again. */
export class ChunkStore {
  readonly store: Store;
  readonly #db: Database;
  readonly #puts = new Batcher<Put, unknown>(
    (puts) => this.#writePack(puts),
    ({ parcel }) => weightOfPack(parcel.data.length, parcel.chunks.length),
  );

  constructor(db: Database, store: Store) {
    this.#db = db;
    this.store = store;
  }

  /** Stores a parcel, in one pack with the others of this tick, and then commits what `record` makes of it. */
  put<Result>(parcel: Parcel, record: Recorder<Result>): Promise<Result> {
    if (parcel.chunks.length === 0) return this.#db.write((tx) => record(tx, []));
    return this.#puts.submit({ parcel, record }) as Promise<Result>;
  }

  /**
   * Reads these chunks, and no other bytes. Those that are missing or have changed are `damaged`.
   * If they are to be `hashed` anyway, a change is looked for only where no put would find it.
   */
  async fetch(rows: Iterable<ChunkRow>, { room, hashed }: { room?: Uint8Array; hashed?: boolean } = {}) {
    const sorted = [...Map.groupBy(rows, ({ pack }) => pack).values()].flatMap((ofPack) =>
      ofPack.sort((a, b) => a.start - b.start),
    );
    const runs: { pack: string; start: number; at: number; length: number }[] = [];
    let end = 0;
    const chunks = sorted.map(({ id, size, codec, pack, start, length, seal }): EncodedChunk => {
      const run = runs.at(-1);
      if (run?.pack === pack && run.start + run.length === start) run.length += length;
      else runs.push({ pack, start, at: end, length });
      end += length;
      return { id, size, codec, start: end - length, length, seal: seal ?? undefined };
    });

    const data = room && end <= room.length ? room.subarray(0, end) : Buffer.allocUnsafeSlow(end);
    let trusted = hashed && this.store.near;
    const unread = runs.values();
    const readRuns = async () => {
      for (const { pack, start, at, length } of unread) {
        const read = await this.store.read(pack, start, data.subarray(at, at + length));
        data.fill(0, at + read, at + length);
        trusted &&= read === length;
      }
    };
    await Promise.all(Array.from({ length: Math.min(runs.length, maxReads) }, readRuns));
    const damaged = trusted
      ? []
      : sorted.filter(({ crc }, index) => crc !== crcOf(data, chunks[index] as EncodedChunk));
    return { data, chunks, damaged };
  }

  /** The quickest look that tells whether a put may rely on these chunks. Gives those that it may not. */
  async probe(rows: ChunkRow[], room: Uint8Array): Promise<ChunkRow[]> {
    if (this.store.near) return (await this.fetch(rows, { room })).damaged;
    const looks = [...Map.groupBy(rows, ({ pack }) => pack)].map(async ([pack, ofPack]) => {
      const size = (await this.store.size(pack)) ?? 0;
      return ofPack.filter(({ start, length }) => start + length > size);
    });
    return (await Promise.all(looks)).flat();
  }

  async #writePack(puts: Put[]): Promise<unknown[]> {
    const pack = randomUUID();
    let bytes = 0;
    const rows = puts.map(({ parcel: { chunks, data } }) => {
      const base = bytes;
      bytes += data.length;
      return chunks.map((chunk) => ({
        ...chunk,
        pack,
        start: base + chunk.start,
        crc: crcOf(data, chunk),
        seal: chunk.seal ?? null,
        damaged: 0,
      }));
    });

    await this.#db.write((tx) => reservePack(tx, { id: pack, bytes, chunks: rows.flat().length }));
    try {
      await this.store.put(
        pack,
        puts.map(({ parcel }) => parcel.data),
      );
      return await this.#db.write(async (tx) => {
        await confirmPack(tx, pack);
        const results: unknown[] = [];
        for (const [index, { record }] of puts.entries()) results.push(await record(tx, rows[index] as ChunkRow[]));
        return results;
      });
    } catch (error) {
      // If this fails too, the reservation runs out a little later, to the same effect.
      await this.#db.write((tx) => abandonPack(tx, pack)).catch(() => {});
      throw error;
    }
  }
}

function crcOf(data: Uint8Array, { start, length }: EncodedChunk): number {
  return crc32(data.subarray(start, start + length));
}
