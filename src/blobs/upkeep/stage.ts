import type { Kysely, SelectQueryBuilder } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { ChunkStore } from '../chunk-store.js';
import type { BlobTables } from '../tables.js';

export type Now = { now: number };

/** One step on a deleted blob's way out. Any number of processes may take it at once. */
export interface Stage {
  /** Selects one column of a row if there is work. */
  find(db: Kysely<BlobTables>, $: Params<Now>): Pick<SelectQueryBuilder<BlobTables, never, unknown>, 'limit'>;
  /** Does a batch, and says whether it got anywhere. It adds to `tally` what the store has shrunk by. */
  run(db: Database, chunkStore: ChunkStore, tally: { freedBytes: number }): Promise<boolean>;
}
