import { randomUUID } from 'node:crypto';
import { hasCode, isPassing, WaybillError } from '../../support/errors.js';
import { formatBytes, limits } from '../../support/limits.js';
import { untilAborted } from '../../support/signals.js';
import { encodeRecipe, sizeOf, startBlobId } from '../format/recipe.js';
import type { Chunk, Keeping, StoredBlob } from '../messages.js';
import { strideBytes } from '../sizes.js';
import { type Session, type TransferOptions, windowOf } from './session.js';
import type { Reader } from './source.js';

/** A stride that has been cut. Its `tail` goes on into the next. */
interface Cut {
  sizes: number[];
  offset: number;
  end: number;
  tail: Uint8Array;
  last: boolean;
}

/** One large put. It reads and cuts one stride after another, while the last few are hashed, offered and sent. */
export class Upload {
  readonly #session: Session;
  readonly #reader: Reader;
  readonly #options: TransferOptions;
  readonly #upload = randomUUID();
  readonly #hash = startBlobId();
  readonly #sending: Promise<Chunk[]>[] = [];
  #sentBytes = 0;
  #newBytes = 0;

  constructor(session: Session, reader: Reader, options: TransferOptions) {
    this.#session = session;
    this.#reader = reader;
    this.#options = options;
  }

  /** `head` is what has been read already. */
  async run(head: Uint8Array, keeping: Keeping): Promise<StoredBlob> {
    const { blobs } = this.#session;
    try {
      await this.#sendAll(head);
      const id = this.#hash.digest('hex');
      await blobs.finish({ upload: this.#upload, id, keeping });
      return { id, size: this.#sentBytes, newBytes: this.#newBytes };
    } catch (error) {
      // After an interruption the chunks stay for a while, so that the next put need not send them.
      if (!isPassing(error) && !this.#options.signal?.aborted && !hasCode(error, 'CLOSED')) {
        await Promise.allSettled(this.#sending);
        await blobs.release({ loan: this.#upload }).catch(() => {});
      }
      throw error;
    }
  }

  async #sendAll(head: Uint8Array): Promise<void> {
    const { chunkThreads } = this.#session;
    for (let [tail, offset, last] = [head, 0, false]; !last;) {
      const room = chunkThreads.takeRoom();
      const cutting = this.#readAndCut(room, tail, offset);
      const sending = cutting.then((cut) => this.#send(room, cut)).finally(() => chunkThreads.returnRoom(room));
      // It is awaited in its turn.
      sending.catch(() => {});
      this.#sending.push(sending);

      ({ tail, last, end: offset } = await untilAborted(cutting, this.#options.signal));
      while (this.#sending.length >= (last ? 1 : windowOf(chunkThreads))) await this.#finishOldest();
    }
  }

  async #readAndCut(room: Uint8Array, carried: Uint8Array, offset: number): Promise<Cut> {
    room.set(carried);
    const length = carried.length + (await this.#reader.fill(room.subarray(carried.length, strideBytes)));
    if (offset + length > limits.maxBlobBytes) {
      throw new WaybillError('TOO_LARGE', `A blob may have ${formatBytes(limits.maxBlobBytes)}. Split this one.`);
    }
    const last = length < strideBytes;
    const sizes = await this.#session.chunkThreads.run('cut', length, { bytes: room.subarray(0, length), last });
    const cutBytes = sizes.reduce((sum, size) => sum + size, 0);
    return { sizes, offset, end: offset + cutBytes, tail: room.slice(cutBytes, length), last };
  }

  async #send(bytes: Uint8Array, { sizes, offset, end }: Cut): Promise<Chunk[]> {
    const { blobs, chunkThreads } = this.#session;
    if (sizes.length === 0) return [];
    const all = await chunkThreads.run('identify', end - offset, { bytes, sizes });
    const chunks = all.map(({ id, size }) => ({ id, size }));
    const lacking = new Set((await blobs.offer({ upload: this.#upload, offset, chunks })).lacking);

    const spans = all.filter(({ id }) => lacking.delete(id));
    if (spans.length > 0) {
      await blobs.supply({
        upload: this.#upload,
        parcel: await chunkThreads.run('encode', sizeOf(spans), { bytes, spans }),
      });
      this.#newBytes += sizeOf(spans);
    }
    return chunks;
  }

  async #finishOldest(): Promise<void> {
    const chunks = await untilAborted(this.#sending[0] as Promise<Chunk[]>, this.#options.signal);
    this.#sending.shift();
    this.#hash.update(encodeRecipe(chunks));
    this.#sentBytes += sizeOf(chunks);
    this.#options.onProgress?.({ bytes: this.#sentBytes, total: this.#reader.size });
  }
}
