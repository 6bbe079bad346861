import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { statement, topics } from '../tables.js';
import type { Hold } from './holds.js';

const addAsk = statement((db, $: Params<{ id: string }>) =>
  db.updateTable('links').set({ asked: sql`asked + 1` }).where('id', '=', $.id).returning('asked'),
);

const setAnswered = statement((db, $: Params<Hold & { asked: number }>) =>
  db
    .updateTable('links')
    .set({ answered: $.asked, lastError: null })
    .where('id', '=', $.id)
    .where('connection', '=', $.connection),
);

/** Gives the number that `answered` must reach, or undefined if there is no such link. */
export async function askToSync(tx: Transaction, id: string): Promise<number | undefined> {
  tx.notify(topics.asked);
  return (await tx.first(addAsk, { id }))?.asked;
}

export function noteSynced(tx: Transaction, hold: Hold, asked: number): void {
  tx.run(setAnswered, { ...hold, asked });
  tx.notify(topics.answered);
}
