import type { Readable } from 'node:stream';
import type { Files, StoredBlob } from '../messages.js';
import type { Blobs } from './blobs.js';
import type { ReadOptions } from './download.js';

/** A blob that a job or a key carries. It can be read for as long as that record is there. */
export class BlobFile {
  readonly id: string;
  readonly size: number;
  readonly #blobs: Blobs;

  /** @internal */
  constructor(blobs: Blobs, { id, size }: { id: string; size: number }) {
    this.id = id;
    this.size = size;
    this.#blobs = blobs;
  }

  stream(options?: ReadOptions): Readable {
    return this.#blobs.stream(this.id, options);
  }

  bytes(options?: ReadOptions): Promise<Buffer> {
    return this.#blobs.bytes(this.id, options);
  }

  /** Leaves the whole file at `path`, or else what was there before. */
  saveTo(path: string | URL, options?: ReadOptions): Promise<void> {
    return this.#blobs.saveTo(this.id, path, options);
  }

  /** Keeps it beyond its record, until it is deleted, as if it had been put. */
  keep(options?: { name?: string }): Promise<StoredBlob> {
    return this.#blobs.put(this, options);
  }
}

/** By name. */
export type BlobFiles = Readonly<Record<string, BlobFile>>;

const none = Object.freeze({});

export function toBlobFiles(blobs: Blobs, files: Files | undefined): BlobFiles {
  return files ? Object.fromEntries(files.items.map((file) => [file.name, new BlobFile(blobs, file)])) : none;
}
