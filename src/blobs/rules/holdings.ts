import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { bulk, type Holding, statement } from '../tables.js';
import type { Page } from './recipes.js';

type OfChunks = Params<{ blob: number; ids: string[] }>;

function listIn(table: 'blobHoldings' | 'blobWants') {
  const insert = bulk({ chunk: 'text', blob: 'integer', offset: 'integer' }, (db, input) =>
    db
      .insertInto(table)
      .columns(['chunk', 'blob', 'offset'])
      .expression(sql`select * from ${input} where true`)
      .onConflict((conflict) => conflict.doNothing()),
  );
  const select = statement((db, $: OfChunks, dialect) =>
    db.selectFrom(table).selectAll().where(dialect.among('chunk', $.ids)).where('blob', '=', $.blob),
  );
  const remove = statement((db, $: OfChunks, dialect) =>
    db.deleteFrom(table).where(dialect.among('chunk', $.ids)).where('blob', '=', $.blob),
  );

  return {
    add: (tx: Transaction, rows: Holding[]) => tx.run(insert, { rows }),
    find: (tx: Transaction, blob: number, ids: string[]): Promise<Holding[]> => tx.all(select, { blob, ids }),
    drop: (tx: Transaction, blob: number, ids: string[]) => tx.run(remove, { blob, ids }),
  };
}

/** The chunks that a blob keeps from being collected. They are stored by chunk, so each that is written costs a page. */
export const holdings = listIn('blobHoldings');

/** The chunks that an upload has listed, but has not shown that it has. They are stored by upload, and so lie together. */
export const wants = listIn('blobWants');

const findWant = statement((db, $: Params<{ blob: number }>) =>
  db.selectFrom('blobWants').select('blob').where('blob', '=', $.blob).limit(sql.lit(1)),
);

export async function wantsAny(tx: Transaction, blob: number): Promise<boolean> {
  return (await tx.first(findWant, { blob })) !== undefined;
}

export function holdingsOf({ blob, chunks }: Page): Holding[] {
  return chunks.map(({ id, offset }) => ({ chunk: id, blob, offset }));
}
