import { sql } from 'kysely';
import { type Params, statementsOn } from './statement.js';
import type { Transaction } from './transaction.js';

const { statement } = statementsOn();

const selectLocked = statement((db, $: Params<{ name: string }>, dialect) =>
  db.selectNoFrom(sql<number>`cast(${dialect.tryLock($.name)} as integer)`.as('locked')),
);

/** Takes a name for the rest of this transaction. It never waits, so it can't deadlock: false if another has it. */
export async function tryLock(tx: Transaction, name: string): Promise<boolean> {
  return (await tx.first(selectLocked, { name }))?.locked === 1;
}
