import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { batchLimits } from '../../support/limits.js';
import { dropRefsWhere } from '../rules/refs.js';
import { type BlobTables, isLent } from '../tables.js';
import type { Now, Stage } from './stage.js';

const expired = (db: Kysely<BlobTables>, $: Params<Now>) =>
  db.selectFrom('blobRefs').select('holder').where(isLent).where('expiresAt', '<=', $.now);

const dropExpired = dropRefsWhere(
  ($: Params<Now>, dialect, db) =>
    sql`${dialect.amongRows('holder', expired(db, $).limit(sql.lit(batchLimits.items)))} and expires_at + 0 <= ${$.now}`,
);

/** Ends the loans, and so the uploads, whose clients never came back. */
export const expireLoans: Stage = {
  find: expired,
  run: async (db) => (await db.write((tx) => dropExpired(tx, { now: tx.now }))) > 0,
};
