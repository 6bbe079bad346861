import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { StandRequest } from '../messages.js';
import { type ElectionRow, type PlacementTables, statement } from '../tables.js';
import { topics } from '../topics.js';
import { leaseEndOf } from './heartbeats.js';
import { nextToken } from './next-token.js';

/** When the lead ends, unless its holder's heartbeat is renewed. */
export const leadEnd = (db: Kysely<PlacementTables>) => sql<number>`coalesce(${leaseEndOf(db, 'elections')}, until)`;

const selectLead = statement((db, $: Params<{ name: string }>) =>
  db
    .selectFrom('elections')
    .select(['token', 'ticket', sql<number>`case when ticket = '' then 0 else ${leadEnd(db)} end`.as('endsAt')])
    .where('name', '=', $.name),
);

/** Writes only if nobody has been elected since `lastToken` was read. */
const upsertLead = statement((db, $: Params<ElectionRow & { lastToken: number }>) => {
  const lead = { token: $.token, ticket: $.ticket, clientId: $.clientId, term: $.term, until: $.until };
  return db
    .insertInto('elections')
    .values({ name: $.name, ...lead })
    .onConflict((conflict) => conflict.column('name').doUpdateSet(lead).where('elections.token', '=', $.lastToken))
    .returning('token');
});

/** With no ticket, it stays ended if the clock is set back. */
const endLead = statement((db, $: Params<{ name: string; ticket: string; now: number }>) =>
  db
    .updateTable('elections')
    .set({ ticket: '', clientId: null, until: $.now })
    .where('name', '=', $.name)
    .where('ticket', '=', $.ticket),
);

/** The present lead, if there is one. */
export async function leadOf(tx: Transaction, name: string) {
  const lead = await tx.first(selectLead, { name });
  return lead && lead.endsAt > tx.now ? lead : undefined;
}

/**
 * Gives the new lead's token, or undefined if another holds it. The holder's own ticket starts its term afresh.
 * If no term is longer than `longestMs`, one that seems to be is from before the clock was set back, and is over.
 */
export async function stand(tx: Transaction, request: StandRequest, longestMs = Infinity): Promise<number | undefined> {
  const { name, ticket, forMs, clientId = null, term = null } = request;
  const last = await tx.first(selectLead, { name });
  const held = last !== undefined && last.endsAt > tx.now && last.endsAt - tx.now <= longestMs;
  if (held && last.ticket !== ticket) return undefined;

  const token = held ? last.token : nextToken(tx, last?.token);
  const lead = { name, token, ticket, clientId, term, until: tx.now + (forMs ?? 0) };
  return (await tx.first(upsertLead, { ...lead, lastToken: last?.token ?? 0 }))?.token;
}

export function resign(tx: Transaction, name: string, ticket: string): void {
  tx.run(endLead, { name, ticket, now: tx.now });
  tx.notify(topics.resigned(name));
}
