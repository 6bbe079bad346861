import { type Expression, type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { randomNumberId } from '../../support/ids.js';
import type { Caller } from '../../support/service.js';
import { type PlacementTables, statement } from '../tables.js';
import { topics } from '../topics.js';

interface Client {
  id: number;
  owner: string;
}

type Lease = Client & { leaseMs: number; expiresAt: number; now: number };

const insertClient = statement((db, $: Params<Lease>) =>
  db.insertInto('clients').values({ id: $.id, owner: $.owner, leaseMs: $.leaseMs, expiresAt: $.expiresAt, term: 1 }),
);

const renewClient = statement((db, $: Params<Lease>) =>
  db
    .updateTable('clients')
    .set({
      leaseMs: $.leaseMs,
      expiresAt: $.expiresAt,
      term: sql`case when expires_at > ${$.now} then term else term + 1 end`,
    })
    .where('id', '=', $.id)
    .where('owner', '=', $.owner)
    .returning(['id as clientId', 'term']),
);

const selectClient = statement((db, $: Params<Client>) =>
  db.selectFrom('clients').select(['term', 'expiresAt']).where('id', '=', $.id).where('owner', '=', $.owner),
);

const deleteClient = statement((db, $: Params<Client>) =>
  db.deleteFrom('clients').where('id', '=', $.id).where('owner', '=', $.owner),
);

/** Renews a heartbeat, even a late one. An evicted client gets a new id, which holds nothing. */
export async function beat(tx: Transaction, caller: Caller, id: number | undefined, leaseMs: number) {
  const lease = { owner: caller.name, leaseMs, expiresAt: tx.now + leaseMs, now: tx.now };
  const renewed = id !== undefined && (await tx.first(renewClient, { ...lease, id }));
  if (renewed) return renewed;

  const clientId = randomNumberId();
  tx.run(insertClient, { ...lease, id: clientId });
  return { clientId, term: 1 };
}

export function disconnect(tx: Transaction, caller: Caller, id: number): void {
  tx.run(deleteClient, { id, owner: caller.name });
  tx.notify(topics.clientGone);
  tx.notify(topics.memberGone);
}

/** Gives the client's term, or refuses one that has been evicted. */
export async function requireHeartbeat(tx: Transaction, caller: Caller, id: number) {
  const client = await tx.first(selectClient, { id, owner: caller.name });
  if (client) return client;
  throw new WaybillError('LEASE_LOST', 'This client missed its heartbeats and was evicted. It must start a new one.');
}

export async function requireTerm(tx: Transaction, caller: Caller, id: number, term: number): Promise<void> {
  const client = await requireHeartbeat(tx, caller, id);
  if (client.term === term && client.expiresAt > tx.now) return;
  throw new WaybillError('LEASE_LOST', "This client's lease has run out. Renew it, and try again.");
}

/** When the lease ends on which a row of `table` hangs. Null if its term is over. */
export function leaseEndOf(db: Kysely<PlacementTables>, table: 'members' | 'elections') {
  return db
    .selectFrom('clients')
    .select('expiresAt')
    .where('clients.id', '=', sql.ref<number>(`${table}.clientId`))
    .where('clients.term', '=', sql.ref<number>(`${table}.term`));
}

export function isLiveMember(db: Kysely<PlacementTables>, now: Expression<number>) {
  return sql<boolean>`${leaseEndOf(db, 'members')} > ${now}`;
}
