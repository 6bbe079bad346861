import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scopeOf } from '../../support/scope.js';
import type { Quota } from '../messages.js';
import { hasOwner, statement } from '../tables.js';
import { topics } from '../topics.js';

type OfPool = { pool: string };

/** The update changes nothing, but it locks the row and returns it. */
const lockOrCreate = statement((db, $: Params<OfPool>) =>
  db
    .insertInto('pools')
    .values({ name: $.pool, quotas: '[]' })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ name: $.pool }))
    .returning(['quotas', 'idleMs']),
);

const selectTraits = statement((db, $: Params<OfPool>) =>
  db.selectNoFrom([
    db.selectFrom('pools').select('idleMs').where('name', '=', $.pool).as('idleMs'),
    db.selectFrom('keyGroups').select('id').where('id', '>', $.pool).orderBy('id').limit(sql.lit(1)).as('firstGrouped'),
  ]),
);

const updateQuotas = statement((db, $: Params<OfPool & { quotas: string }>) =>
  db.updateTable('pools').set({ quotas: $.quotas }).where('name', '=', $.pool),
);

const updateIdleMs = statement((db, $: Params<OfPool & { idleMs: number | null }>) =>
  db.updateTable('pools').set({ idleMs: $.idleMs }).where('name', '=', $.pool),
);

const updateIdleTimes = statement((db, $: Params<OfPool & { idleAt: number | null }>) =>
  db
    .updateTable('assignments')
    .set({ idleAt: $.idleAt })
    .where(hasOwner)
    .where('member', 'in', db.selectFrom('members').select('id').where('pool', '=', $.pool))
    .where(sql<boolean>`ask is null`),
);

/** Makes other joins and changes of this pool wait. Assigning takes no such lock. */
export async function lockPool(tx: Transaction, pool: string): Promise<{ quotas: Quota[]; idleMs: number | null }> {
  const row = await tx.first(lockOrCreate, { pool });
  return { quotas: JSON.parse(row?.quotas ?? '[]'), idleMs: row?.idleMs ?? null };
}

export async function setQuotas(tx: Transaction, pool: string, quotas: Quota[]): Promise<void> {
  await lockPool(tx, pool);
  const sorted = quotas.toSorted((a, b) => (a.group < b.group ? -1 : 1)).map(({ group, seats }) => ({ group, seats }));
  tx.run(updateQuotas, { pool, quotas: JSON.stringify(sorted) });
}

export async function traitsOf(tx: Transaction, pool: string): Promise<{ idleMs: number | null; hasGroups: boolean }> {
  const { idleMs = null, firstGrouped } = (await tx.first(selectTraits, { pool })) ?? {};
  // The mark that ends a scope sorts before anything in a name, so the pool's own keys come right after its name.
  return { idleMs, hasGroups: scopeOf(firstGrouped ?? '') === pool };
}

/** With a tenth to spare, so that a busy key's time is written only now and then. */
export function idleTime(tx: Transaction, idleMs: number | null): number | null {
  return idleMs === null ? null : tx.now + Math.ceil(idleMs * 1.1);
}

export async function setIdleTimeout(tx: Transaction, pool: string, idleMs: number | null): Promise<void> {
  if ((await lockPool(tx, pool)).idleMs === idleMs) return;
  tx.run(updateIdleMs, { pool, idleMs });
  tx.run(updateIdleTimes, { pool, idleAt: idleTime(tx, idleMs) });
  tx.notify(topics.idle);
}
