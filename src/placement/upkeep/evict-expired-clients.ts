import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { idleMs, type UpkeepTask } from '../../db/upkeep.js';
import { statement } from '../tables.js';
import { topics } from '../topics.js';

type Now = Params<{ now: number }>;

const isLate = ($: Now) => sql<boolean>`expires_at - lease_ms / 2 < ${$.now}`;

/** It was renewed before the clock was set back. Left so, a dead client would keep all it has for that much longer. */
const isAhead = ($: Now) => sql<boolean>`expires_at - lease_ms * 2 > ${$.now}`;

const findLate = statement((db, $: Now) =>
  db
    .selectFrom('clients')
    .select('id')
    .where(sql<boolean>`${isLate($)} or ${isAhead($)}`)
    .limit(1),
);

const pullBack = statement((db, $: Now) =>
  db
    .updateTable('clients')
    .set({ expiresAt: sql`lease_ms * 2 + ${$.now}` })
    .where(isAhead($)),
);

const probeLate = statement((db, $: Now, dialect) =>
  db
    .updateTable('clients')
    .set({ probedAt: $.now })
    .where('id', 'in', db.selectFrom('clients').select('id').where(isLate($)).modifyEnd(dialect.lockFree))
    .returning(['id', 'leaseMs', 'expiresAt']),
);

const deleteClients = statement((db, $: Params<{ ids: number[] }>, dialect) =>
  db.deleteFrom('clients').where(dialect.among('id', $.ids)),
);

/** An unbroken run of our own writes, all of which found one client late. */
interface Lateness {
  since: number;
  until: number;
  leaseMs: number;
}

/**
 * An expired heartbeat may only mean that the database stalled or the machine slept. So a client is
 * evicted only once we have ourselves been writing to its row for half a lease, with no gap: in
 * that time it could have written there too.
 */
export function evictExpiredClients(): UpkeepTask {
  let observed = new Map<number, Lateness>();

  async function probe(tx: Transaction): Promise<Map<number, Lateness>> {
    const { now } = tx;
    const continued = new Map<number, Lateness>();
    const evicted: number[] = [];
    tx.run(pullBack, { now });
    for (const { id, leaseMs, expiresAt } of await tx.all(probeLate, { now })) {
      const before = observed.get(id);
      const since = before && Math.abs(now - before.until) <= leaseMs / 4 ? before.since : now;
      if (expiresAt < now && now - since >= leaseMs / 2) evicted.push(id);
      else continued.set(id, { since, until: now, leaseMs });
    }
    if (evicted.length > 0) {
      tx.run(deleteClients, { ids: evicted });
      tx.notify(topics.clientGone);
    }
    return continued;
  }

  return {
    async run(db) {
      const late = await db.read((tx) => tx.first(findLate, { now: tx.now }));
      observed = late ? await db.writeUrgent(probe) : new Map();
      return [...observed.values()].reduce((soonest, { leaseMs }) => Math.min(soonest, leaseMs / 20), idleMs);
    },
  };
}
