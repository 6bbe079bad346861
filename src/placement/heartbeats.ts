import { randomInt } from 'node:crypto';
import type { Params } from '../db/statement.js';
import type { Transaction } from '../db/transaction.js';
import { WaybillError } from '../support/errors.js';
import type { Caller } from '../support/service.js';
import { statement } from './tables.js';

/** Notified when a client has gone, so that the other parts can free what it held. */
export const clientGoneTopic = 'client-gone';

interface Client {
  id: number;
  owner: string;
}

type Lease = Client & { leaseMs: number; expiresAt: number };

const insertClient = statement((db, $: Params<Lease>) =>
  db.insertInto('clients').values({ id: $.id, owner: $.owner, leaseMs: $.leaseMs, expiresAt: $.expiresAt }),
);

const renewClient = statement((db, $: Params<Lease>) =>
  db
    .updateTable('clients')
    .set({ leaseMs: $.leaseMs, expiresAt: $.expiresAt })
    .where('id', '=', $.id)
    .where('owner', '=', $.owner)
    .returning('id'),
);

const selectClient = statement((db, $: Params<Client>) =>
  db.selectFrom('clients').select('id').where('id', '=', $.id).where('owner', '=', $.owner),
);

const deleteClient = statement((db, $: Params<Client>) =>
  db.deleteFrom('clients').where('id', '=', $.id).where('owner', '=', $.owner),
);

/** Renews a heartbeat, even a late one. An evicted client gets a new id, which holds nothing. */
export async function beat(tx: Transaction, caller: Caller, id: number | undefined, leaseMs: number): Promise<number> {
  const lease = { owner: caller.name, leaseMs, expiresAt: tx.now + leaseMs };
  if (id !== undefined && (await tx.first(renewClient, { ...lease, id }))) return id;

  // Random, so that no id comes round again, even in a database restored from a backup.
  const newId = randomInt(1, 2 ** 48);
  tx.run(insertClient, { ...lease, id: newId });
  return newId;
}

export function disconnect(tx: Transaction, caller: Caller, id: number): void {
  tx.run(deleteClient, { id, owner: caller.name });
  tx.notify(clientGoneTopic);
}

export async function requireHeartbeat(tx: Transaction, caller: Caller, id: number): Promise<void> {
  if (await tx.first(selectClient, { id, owner: caller.name })) return;
  throw new WaybillError('LEASE_LOST', 'This client missed its heartbeats and was evicted. It must start a new one.');
}
