import { constants } from 'node:buffer';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { demand, WaybillError } from '../../support/errors.js';
import { formatBytes, limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { callback, check, options, signal, signalOption, wholeNumber } from '../../support/options.js';
import { pages } from '../../support/pages.js';
import { z } from '../../support/zod.js';
import { type PlacedChunk, place, sizeOf } from '../format/recipe.js';
import type { BlobInfo, Holder, StoredBlob, VerifyResponse } from '../messages.js';
import { checkBlobName, checkIdOrName, isHash } from '../names.js';
import { borrowStrides, download, type ReadOptions } from './download.js';
import { save } from './save.js';
import type { Progress, Session, TransferOptions } from './session.js';
import { readSource, type Source } from './source.js';
import type { Uploader } from './uploader.js';

export interface PutOptions extends TransferOptions {
  /** It then stands for this blob, wherever an id is taken, until another is put under it. */
  name?: string;
}

export interface BlobRecord {
  id: string;
  size: number;
  /** The names that point to it now. */
  names: string[];
  createdAt: Date;
  /** When it was last put, kept or attached. */
  referencedAt: Date;
  /** When it was last read, to a second. Only the application and admins see this. */
  accessedAt?: Date;
}

const transferShape = { onProgress: callback<(progress: Progress) => void>(), signal };
const position = wholeNumber(0, Number.MAX_SAFE_INTEGER);
const putOptions = options({ name: z.unknown(), ...transferShape });
const deleteOptions = options({ everyone: z.boolean() });
const readOptions = options({ start: position, end: position.or(z.literal(Infinity)), ...transferShape }).refine(
  ({ start = 0, end = Infinity }) => start <= end,
  'start is after end',
);

/** `bytes` gives one array, which Node.js limits. */
const maxArrayBytes = Math.min(constants.MAX_LENGTH, limits.maxBytesInMemory);

/** Files of any size, stored once however many copies and versions there are. `blob` is an id or a name. */
export class Blobs {
  readonly #session: Session;
  readonly #uploader: Uploader;

  /** @internal */
  constructor(session: Session, uploader: Uploader) {
    this.#session = session;
    this.#uploader = uploader;
  }

  /** Stores content until it is deleted. `newBytes` is how much of it, before compression, was not there yet. */
  put(source: Source, options?: PutOptions): Promise<StoredBlob> {
    return this.#session.gate.pass(() => {
      const { name, ...transfer } = options === undefined ? {} : check(putOptions, options, 'put()');
      const keeping = name === undefined ? {} : { name: checkBlobName(name) };
      return this.#uploader.put(readSource(source, 'put()'), keeping, transfer);
    });
  }

  stream(blob: string, options?: ReadOptions): Readable {
    const pieces = download(this.#session, checkIdOrName(blob), check(readOptions, options ?? {}, 'stream()'));
    return Readable.from(pieces, { objectMode: false });
  }

  bytes(blob: string, options?: ReadOptions): Promise<Buffer> {
    return this.#session.gate.pass(() => this.#gather(blob, options));
  }

  async #gather(blob: string, options: ReadOptions | undefined): Promise<Buffer> {
    let [whole, filled] = [Buffer.alloc(0), 0];
    const strides = borrowStrides(this.#session, checkIdOrName(blob), check(readOptions, options ?? {}, 'bytes()'));
    for await (const { bytes, total } of strides) {
      if (total > maxArrayBytes) {
        throw new WaybillError(
          'TOO_LARGE',
          `bytes() gives up to ${formatBytes(maxArrayBytes)}. Use stream() or saveTo().`,
        );
      }
      if (filled === 0) whole = Buffer.allocUnsafeSlow(total);
      whole.set(bytes, filled);
      filled += bytes.length;
    }
    return whole;
  }

  /** Leaves the whole file at `path`, synced, or else what was there before. */
  async saveTo(blob: string, path: string | URL, options?: ReadOptions): Promise<void> {
    demand(
      path instanceof URL || (typeof path === 'string' && path !== ''),
      `saveTo() takes a path, not ${quote(path)}`,
    );
    const strides = borrowStrides(this.#session, checkIdOrName(blob), check(readOptions, options ?? {}, 'saveTo()'));
    return this.#session.gate.pass(() => save(path instanceof URL ? fileURLToPath(path) : path, strides));
  }

  stat(blob: string): Promise<BlobRecord | undefined> {
    return this.#session.gate.pass(async () => {
      const found = (await this.#session.blobs.stat({ blob: checkIdOrName(blob) })).blob;
      return found && toBlobRecord(found);
    });
  }

  /** In the order of their ids. A token that is no admin gets those that it has put or kept. */
  async *list(): AsyncIterable<BlobRecord> {
    let afterId = '';
    do {
      const page = await this.#session.gate.pass(() => this.#session.blobs.list({ afterId }));
      yield* page.blobs.map(toBlobRecord);
      afterId = page.next;
    } while (afterId);
  }

  /** In the order of their offsets. */
  async *chunks(blob: string): AsyncIterable<PlacedChunk> {
    for (let request = { blob: checkIdOrName(blob), offset: 0 }; ;) {
      const { id, chunks } = await this.#session.gate.pass(() => this.#session.blobs.listChunks(request));
      if (chunks.length === 0) return;
      yield* place(chunks, request.offset);
      request = { blob: id, offset: request.offset + sizeOf(chunks) };
    }
  }

  /** Every blob that holds a chunk, with one place in each. */
  async *holders(chunkId: string): AsyncIterable<Holder> {
    const chunk = checkIdOrName(chunkId);
    if (!isHash(chunk)) return;
    const { gate, blobs } = this.#session;
    const read = (last?: Holder) =>
      gate.pass(async () => (await blobs.listHolders({ chunk, afterId: last?.blobId ?? '' })).holders);
    for await (const page of pages(read)) yield* page;
  }

  /** The first of `holders`. */
  async locate(chunkId: string): Promise<Holder | undefined> {
    for await (const holder of this.holders(chunkId)) return holder;
    return undefined;
  }

  /**
   * Removes the caller's reference, or with `everyone` all that were put or kept. The blob stays while
   * a job or another owner has one. False if the caller had none. Rejects if the blob is unknown.
   */
  delete(blob: string, options?: { everyone?: boolean }): Promise<boolean> {
    return this.#session.gate.pass(async () => {
      const { everyone = false } = check(deleteOptions, options ?? {}, 'delete()');
      return (await this.#session.blobs.delete({ blob: checkIdOrName(blob), everyone })).removed;
    });
  }

  /** Returns the space of deleted blobs now. That also happens by itself, within seconds. */
  async gc(options?: { signal?: AbortSignal }): Promise<{ freedBytes: number }> {
    this.#session.gate.check();
    return this.#session.blobs.collect({}, check(signalOption, options ?? {}, 'gc()'));
  }

  /** Reads and checks everything. `damaged` has the ids of the blobs that can't be read whole. */
  async verify(options?: { signal?: AbortSignal }): Promise<VerifyResponse> {
    this.#session.gate.check();
    return this.#session.blobs.verify({}, check(signalOption, options ?? {}, 'verify()'));
  }
}

export function toBlobRecord({ id, size, names, createdAt, referencedAt, accessedAt }: BlobInfo): BlobRecord {
  const times = { createdAt: new Date(createdAt), referencedAt: new Date(referencedAt) };
  return { id, size, names, ...times, accessedAt: accessedAt === undefined ? undefined : new Date(accessedAt) };
}
