import { randomUUID } from 'node:crypto';
import { hasCode, isPassing, WaybillError } from '../../support/errors.js';
import { formatBytes, limits } from '../../support/limits.js';
import { untilAborted } from '../../support/signals.js';
import { chunkBytes } from '../format/chunker.js';
import { encodeRecipe, sizeOf, startBlobId } from '../format/recipe.js';
import type { Chunk, Keeping, StoredBlob } from '../messages.js';
import { strideBytes } from '../sizes.js';
import { type Session, type TransferOptions, windowOf } from './session.js';
import type { Reader } from './source.js';

/** One large put. It reads and cuts one stride after another, while the last few are hashed, offered and sent. */
export class Upload {
  readonly #session: Session;
  readonly #reader: Reader;
  readonly #options: TransferOptions;
  readonly #upload = randomUUID();
  readonly #hash = startBlobId();
  readonly #sending: Promise<Chunk[]>[] = [];
  readonly #spare: Uint8Array[] = [];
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
    const { mill } = this.#session;
    for (let [tail, offset, last] = [head, 0, false]; !last; ) {
      const left = (this.#reader.size ?? Infinity) - offset;
      const room =
        this.#spare.pop() ?? new Uint8Array(left < tail.length ? strideBytes : Math.min(left + 1, strideBytes));
      room.set(tail);
      const filling = this.#reader.fill(room.subarray(tail.length));
      const length = tail.length + (await untilAborted(filling, this.#options.signal));
      last = length < room.length;
      if (offset + length > limits.maxBlobBytes) {
        throw new WaybillError('TOO_LARGE', `A blob may have ${formatBytes(limits.maxBlobBytes)}. Split this one.`);
      }

      const { bytes, sizes } = await mill.run('cut', length, { bytes: room, length, last });
      const cutBytes = sizes.reduce((sum, size) => sum + size, 0);
      tail = bytes.slice(cutBytes, length);
      if (sizes.length > 0) {
        const sending = this.#send(bytes, sizes, offset, cutBytes);
        // It is awaited in its turn.
        sending.catch(() => {});
        this.#sending.push(sending);
      }
      offset += cutBytes;
      while (this.#sending.length >= (last ? 1 : windowOf(mill))) await this.#finishOldest();
    }
  }

  async #send(room: Uint8Array, sizes: number[], offset: number, length: number): Promise<Chunk[]> {
    const { blobs, mill } = this.#session;
    let { bytes, spans } = await mill.run('identify', length, { bytes: room, sizes });
    const chunks = spans.map(({ id, size }) => ({ id, size }));
    const lacking = new Set((await blobs.offer({ upload: this.#upload, offset, chunks })).lacking);
    spans = spans.filter(({ id }) => lacking.delete(id));

    if (spans.length > 0) {
      const { bytes: returned, ...parcel } = await mill.run('encode', sizeOf(spans), { bytes, spans });
      bytes = returned;
      await blobs.supply({ upload: this.#upload, parcel });
      this.#newBytes += sizeOf(spans);
    }
    if (bytes.length > chunkBytes.max) this.#spare.push(bytes);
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
