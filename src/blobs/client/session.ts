import type { Blobs } from '../../generated/waybill/v1/blobs_pb.js';
import type { Gate } from '../../support/gate.js';
import type { Client } from '../../support/service.js';
import type { ChunkThreads } from '../threads/chunk-threads.js';
import type { Blobs as BlobsClient } from './blobs.js';
import type { Uploader } from './uploader.js';

/** What the blob client's classes share within one open Waybill. */
export interface Session {
  blobs: Client<typeof Blobs>;
  chunkThreads: ChunkThreads;
  gate: Gate;
  /** How much one call reads, if less than usual. */
  readBytes?: number;
}

/** The same, for a part whose records carry files. */
export interface FileSession extends Session {
  uploader: Uploader;
  files: BlobsClient;
}

export interface Progress {
  bytes: number;
  /** If it is known. */
  total: number | undefined;
}

export interface TransferOptions {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

/** How many strides of one blob are under way at once. Memory is bounded by this. */
export function windowOf({ width }: ChunkThreads): number {
  return width + 2;
}
