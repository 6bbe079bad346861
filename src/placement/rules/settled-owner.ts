import { type Expression, type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { scoped } from '../../support/scope.js';
import type { PlacementTables } from '../tables.js';

export interface OwnerLookup {
  keyPrefix: string;
  leastIdleAt: number;
}

export function ownerLookup(pool: string, now: number, idleMs: number): OwnerLookup {
  return { keyPrefix: scoped(pool, ''), leastIdleAt: now + idleMs };
}

/**
 * For another part's query: the member that has `key`, unless the key's idle time is due for renewal. If that member
 * is live, `assignKeys` would give it and change nothing, and so can be spared.
 */
export function settledOwner(db: Kysely<PlacementTables>, key: Expression<string>, $: Params<Partial<OwnerLookup>>) {
  return db
    .selectFrom('assignments')
    .select('member')
    .where(sql<boolean>`assignments.id = ${$.keyPrefix} || ${key} and idle_at >= ${$.leastIdleAt}`);
}
