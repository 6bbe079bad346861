import type { Context } from '../db/part.js';
import type { Transaction } from '../db/transaction.js';
import { Waiters } from '../db/waiters.js';
import { peersOwed } from '../queue/relay/owed.js';
import { type Arrival, merge } from '../state/rules/merge.js';
import { Turnstile } from '../support/turnstile.js';
import type { LinkContext } from './context.js';
import { fetchingBlobs } from './custody/fetching-blobs.js';
import { linksService } from './links-service.js';
import { LiveConnections } from './live-connections.js';
import { connectionsWithErrands, sweepErrands } from './rules/errands.js';
import { migrations } from './tables.js';
import { finishForgetting } from './upkeep/clear-gone-peers.js';
import { evictBlobs } from './upkeep/evict-blobs.js';

export function linksPart(
  context: Context,
  given: Omit<
    LinkContext,
    keyof Context | 'connections' | 'takeTurn' | 'merge' | 'transfers' | 'beingRead' | 'instances' | 'owing' | 'errands'
  >,
) {
  const { db } = context;
  const mergeAll = (tx: Transaction, arrivals: Arrival[]) => merge(tx, given.scopes, given.maxSkewMs, arrivals);
  const [turns, ownTurns] = [new Turnstile(8), new Map<string, Turnstile>()];
  const shared: LinkContext = {
    ...context,
    ...given,
    connections: new LiveConnections(db),
    takeTurn: (token, pass) => ownTurns.getOrInsertComputed(token, () => new Turnstile(2)).pass(() => turns.pass(pass)),
    merge: (arrival) => db.writeMerged(mergeAll, arrival),
    transfers: new Map(),
    beingRead: new Map(),
    instances: new Map(),
    owing: new Waiters(db, peersOwed),
    errands: new Waiters(db, connectionsWithErrands),
  };
  const eviction = given.quotaBytes === undefined ? [] : [evictBlobs(shared, given.quotaBytes)];
  return {
    migrations,
    upkeep: [finishForgetting, sweepErrands, ...eviction],
    services: { links: linksService(shared), blobs: fetchingBlobs(shared) },
  };
}
