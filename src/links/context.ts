import type { Context } from '../db/part.js';
import type { Feed } from '../state/feed.js';
import type { Arrival } from '../state/rules/merge.js';
import type { Scopes } from '../state/rules/scopes.js';
import type { Report } from '../support/errors.js';
import type { Frame, LinkSettings } from './messages.js';
import type { Switchboard } from './switchboard.js';

export interface Replication {
  digestIntervalMs: number;
  bucketMs: number;
  maxSkewMs: number;
}

/** Calls `Links.Connect` on another node. */
export type Dial = (settings: LinkSettings, frames: AsyncIterable<Frame>, signal: AbortSignal) => AsyncIterable<Frame>;

/** What all of an engine's links share. */
export interface LinkContext extends Context, Replication {
  scopes: Scopes;
  feed: Feed;
  switchboard: Switchboard;
  /** Each pass of anti-entropy holds up to 30 MB, so only a few run at once, and fewer for one token. */
  takeTurn(token: string, pass: () => Promise<void>): Promise<void>;
  merge(arrival: Arrival): Promise<number>;
  dial: Dial;
  report: Report;
}
