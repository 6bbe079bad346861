import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { statement } from '../tables.js';

// A blob whose recipe is damaged is healed by a new one with the same id, which takes over all that points to it.

const condemn = statement((db, $: Params<{ seq: number }>) =>
  db.updateTable('blobs').set({ id: null }).where('seq', '=', $.seq),
);

const repoint = (table: 'blobRefs' | 'blobNames') =>
  statement((db, $: Params<{ from: number; to: number }>) =>
    db.updateTable(table).set({ blob: $.to }).where('blob', '=', $.from),
  );
const pointers = [repoint('blobRefs'), repoint('blobNames')];

/** Frees a blob's id. The same transaction must have another `inherit` from it. */
export function unseat(tx: Transaction, seq: number): number {
  tx.run(condemn, { seq });
  return seq;
}

export function inherit(tx: Transaction, from: number, to: number): void {
  for (const pointer of pointers) tx.run(pointer, { from, to });
}
