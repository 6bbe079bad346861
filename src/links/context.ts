import type { ChunkStore } from '../blobs/chunk-store.js';
import type { Context } from '../db/part.js';
import type { Waiters } from '../db/waiters.js';
import type { Blobs } from '../generated/waybill/v1/blobs_pb.js';
import type { Feed } from '../state/feed.js';
import type { Arrival } from '../state/rules/merge.js';
import type { Scopes } from '../state/rules/scopes.js';
import type { Report } from '../support/errors.js';
import type { Implementation } from '../support/service.js';
import type { LiveConnections } from './live-connections.js';
import type { Frame, LinkSettings } from './messages.js';

export interface Replication {
  digestIntervalMs: number;
  bucketMs: number;
  maxSkewMs: number;
  /** Its place in `roles`. */
  role: number;
  quotaBytes: number | undefined;
}

/** Calls `Links.Connect` on another node. */
export type Dial = (settings: LinkSettings, frames: AsyncIterable<Frame>, signal: AbortSignal) => AsyncIterable<Frame>;

/** What all of an engine's links share. */
export interface LinkContext extends Context, Replication {
  scopes: Scopes;
  feed: Feed;
  connections: LiveConnections;
  /** Each pass of anti-entropy holds up to 30 MB, so only a few run at once, and fewer for one token. */
  takeTurn(token: string, pass: () => Promise<void>): Promise<void>;
  merge(arrival: Arrival): Promise<number>;
  /** As they are here, with no fetching. */
  blobs: Implementation<typeof Blobs>;
  openChunkStore(): Promise<ChunkStore>;
  /** The blobs that are being fetched, each scoped to its supplier. */
  transfers: Map<string, Promise<unknown>>;
  /** The blobs that this engine has given a part of, and when, on the clock of `performance.now`. */
  beingRead: Map<string, number>;
  /** By URL, what tells this engine from a copy of its node. It outlasts a link, so one that is opened again needn't wait. */
  instances: Map<string, string>;
  /** The peers that wait for an outcome to be owed to them, and the connections that wait for an errand. */
  owing: Waiters;
  errands: Waiters;
  dial: Dial;
  report: Report;
}
