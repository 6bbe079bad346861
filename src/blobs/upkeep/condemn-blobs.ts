import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits } from '../../support/limits.js';
import { application } from '../../support/service.js';
import { readableBlobs } from '../rules/access.js';
import { nudge } from '../rules/refs.js';
import { statement } from '../tables.js';
import type { Stage } from './stage.js';

type OfBlobs = Params<{ blobs: number[] }>;

const takeNudges = statement((db, _, dialect) => {
  const oldest = db.selectFrom('blobNudges').select('seq').orderBy('seq').limit(sql.lit(batchLimits.items));
  return db
    .deleteFrom('blobNudges')
    .where(dialect.amongRows('seq', oldest.modifyEnd(dialect.lockFree)))
    .returning('blob');
});

const selectBlobs = (free: boolean) =>
  statement((db, $: OfBlobs, dialect) =>
    db
      .selectFrom('blobs')
      .select('seq')
      .where(dialect.among('seq', $.blobs))
      .modifyEnd(free ? dialect.lockFree : sql``),
  );
const [selectPresent, lockFree] = [selectBlobs(false), selectBlobs(true)];

const condemn = statement((db, $: OfBlobs, dialect) =>
  db.updateTable('blobs').set({ id: null }).where(dialect.among('seq', $.blobs)),
);

const deleteNames = statement((db, $: OfBlobs, dialect) =>
  db.deleteFrom('blobNames').where(dialect.among('blob', $.blobs)),
);

async function condemnUnneeded(tx: Transaction): Promise<boolean> {
  const nudged = (await tx.all(takeNudges, {})).map(({ blob }) => blob);
  const locked = new Set((await tx.all(lockFree, { blobs: nudged })).map(({ seq }) => seq));
  // Whoever holds one of the others is adding a reference, but may yet roll back.
  const held = await tx.all(selectPresent, { blobs: nudged.filter((blob) => !locked.has(blob)) });
  nudge(
    tx,
    held.map(({ seq }) => seq),
  );

  const needed = await readableBlobs(tx, application, locked);
  const blobs = [...locked].filter((blob) => !needed.has(blob));
  tx.run(condemn, { blobs });
  tx.run(deleteNames, { blobs });
  return nudged.length > held.length;
}

/** Takes the id from each blob that has lost its last reference. Putting its content again then makes a new one. */
export const condemnBlobs: Stage = {
  find: (db) => db.selectFrom('blobNudges').select('seq'),
  run: (db) => db.write(condemnUnneeded),
};
