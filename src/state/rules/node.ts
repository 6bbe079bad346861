import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type NodeRow, statement } from '../tables.js';

const changing = ['id', 'clock', 'seq', 'trusted', 'pruned', 'linked', 'watched', 'filed', 'scopesVersion'] as const;

const selectNode = (locked: boolean) =>
  statement((db, _, dialect) =>
    db
      .selectFrom('stateNode')
      .select([...changing, 'salt'])
      .modifyEnd(locked ? dialect.lock : sql``),
  );
const [peek, lock] = [selectNode(false), selectNode(true)];

const update = statement((db, $: Params<NodeRow>) =>
  db.updateTable('stateNode').set(Object.fromEntries(changing.map((column) => [column, $[column]]))),
);

export function readNode(tx: Transaction): Promise<NodeRow> {
  return tx.first(peek, {}) as Promise<NodeRow>;
}

/** Runs `change` with the node's row locked, and stores what it has made of the row. */
export async function changeNode<Result>(tx: Transaction, change: (node: NodeRow) => Result | Promise<Result>) {
  const node = (await tx.first(lock, {})) as NodeRow;
  const result = await change(node);
  tx.run(update, node);
  return result;
}
