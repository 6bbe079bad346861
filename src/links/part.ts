import type { Context } from '../db/part.js';
import type { Transaction } from '../db/transaction.js';
import { type Arrival, merge } from '../state/rules/merge.js';
import { getOrCreate } from '../support/groups.js';
import { Turnstile } from '../support/turnstile.js';
import type { LinkContext } from './context.js';
import { linksService } from './links-service.js';
import { Switchboard } from './switchboard.js';
import { migrations } from './tables.js';

export function linksPart(
  context: Context,
  given: Omit<LinkContext, keyof Context | 'switchboard' | 'takeTurn' | 'merge'>,
) {
  const { db } = context;
  const mergeAll = (tx: Transaction, arrivals: Arrival[]) => merge(tx, given.scopes, given.maxSkewMs, arrivals);
  const [turns, ownTurns] = [new Turnstile(8), new Map<string, Turnstile>()];
  const shared: LinkContext = {
    ...context,
    ...given,
    switchboard: new Switchboard(db),
    takeTurn: (token, pass) => getOrCreate(ownTurns, token, () => new Turnstile(2)).pass(() => turns.pass(pass)),
    merge: (arrival) => db.writeMerged(mergeAll, arrival),
  };
  return { migrations, upkeep: [], services: { links: linksService(shared) } };
}
