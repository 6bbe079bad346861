import { confirmClock } from '../state/rules/confirm-clock.js';
import { formatDuration } from '../support/duration.js';
import { WaybillError } from '../support/errors.js';
import type { LinkContext } from './context.js';
import type { Connection } from './wire/connection.js';

/** The node's wall clock, which is its database's. */
export function nowOf({ db }: LinkContext): Promise<number> {
  return db.read((tx) => tx.now);
}

/** Ends the connection unless the two clocks agree, however long the call takes. Gives the other's time. */
export async function compareClocks(context: LinkContext, connection: Connection): Promise<number> {
  const before = await nowOf(context);
  const { now: theirs } = await connection.call('ping', {});
  const apartMs = Math.max(before - theirs, theirs - (await nowOf(context)));
  if (apartMs <= context.maxSkewMs) return theirs;
  throw new WaybillError(
    'CLOCK_SKEW',
    `The linked nodes' clocks are over ${formatDuration(context.maxSkewMs)} apart, so they exchange nothing. ` +
      'Set the wrong one right.',
  );
}

/** Lets this node's latest writes leave it, if the other side agrees with its clock. */
export async function confirmClockWith(context: LinkContext, connection: Connection): Promise<void> {
  const { db, scopes, maxSkewMs } = context;
  const [askedAt, theirs] = [performance.now(), await compareClocks(context, connection)];
  await confirmClock(db, scopes, maxSkewMs, (now) => Math.abs(now - theirs) <= maxSkewMs + performance.now() - askedAt);
}
