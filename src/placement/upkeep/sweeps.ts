import { sql } from 'kysely';
import { sweep } from '../../db/sweep.js';
import { leadEnd } from '../rules/elections.js';
import { tokenMemoryMs } from '../rules/next-token.js';
import { isFreed, type PlacementTables } from '../tables.js';

const memory = sql.lit(tokenMemoryMs);
/** A replaced worker that has been away for longer than this may come back. */
const nameMemory = sql.lit(7 * 86_400_000);

export const sweeps = [
  sweep('permits', 'hash', ({ now }) => sql`expires_at <= ${now}`),
  sweep('checksums', 'id', ({ now }) => sql`expires_at <= ${now}`),
  sweep('workerNames', 'id', ({ now }) => sql`taken_at < cast(${now} as bigint) - ${nameMemory}`),
  sweep('assignments', 'id', ({ now }) => sql`${isFreed} and freed_at < cast(${now} as bigint) - ${memory}`),
  sweep<PlacementTables>(
    'elections',
    'name',
    ({ now }, db) => sql`until < cast(${now} as bigint) - ${memory} and ${leadEnd(db)} < ${now}`,
  ),
];
