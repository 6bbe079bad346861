import type { Context } from '../db/part.js';
import type { Transaction } from '../db/transaction.js';
import { type Arrival, merge } from '../state/rules/merge.js';
import { Turnstile } from '../support/turnstile.js';
import type { LinkContext } from './context.js';
import { linksService } from './links-service.js';
import { Switchboard } from './switchboard.js';
import { migrations } from './tables.js';

export function linksPart(
  context: Context,
  given: Omit<LinkContext, keyof Context | 'switchboard' | 'passes' | 'merge'>,
) {
  const { db } = context;
  const mergeAll = (tx: Transaction, arrivals: Arrival[]) => merge(tx, given.scopes, given.maxSkewMs, arrivals);
  const shared: LinkContext = {
    ...context,
    ...given,
    switchboard: new Switchboard(db),
    passes: new Turnstile(8),
    merge: (arrival) => db.writeMerged(mergeAll, arrival),
  };
  return { migrations, upkeep: [], services: { links: linksService(shared) } };
}
