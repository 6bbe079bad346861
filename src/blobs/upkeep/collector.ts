import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { abortError } from '../../support/errors.js';
import { Turnstile } from '../../support/turnstile.js';
import type { ChunkStore } from '../chunk-store.js';
import { statement } from '../tables.js';
import { condemnBlobs } from './condemn-blobs.js';
import { deletePacks } from './delete-packs.js';
import { dismantleBlobs } from './dismantle-blobs.js';
import { expireLoans } from './expire-loans.js';
import { mergeSmallPacks, repackSparsePacks, wakeSparsePacks } from './repack.js';
import type { Now } from './stage.js';

/** The first that has work goes next. Deleting frees the room that repacking needs, and repacking waits for all that will die. */
const stages = [deletePacks, expireLoans, condemnBlobs, dismantleBlobs, repackSparsePacks, mergeSmallPacks];

const findWork = statement((db, $: Params<Now>) =>
  db.selectNoFrom(stages.map(({ find }, index) => sql`${find(db, $).limit(sql.lit(1))}`.as(`stage${index}`))),
);

/** Returns the space of blobs that nothing needs. It is no housekeeping for a leader, which may have no store. */
export function createCollector(db: Database, openChunkStore: () => Promise<ChunkStore>) {
  const turns = new Turnstile(1);

  const step = (tally: { freedBytes: number }) =>
    turns.pass(async () => {
      const found = (await db.read((tx) => tx.first(findWork, { now: tx.now }))) as Record<string, unknown>;
      for (const [index, stage] of stages.entries()) {
        if (found[`stage${index}`] !== null && (await stage.run(db, await openChunkStore(), tally))) return true;
      }
      return false;
    });

  const tally = { freedBytes: 0 };
  return {
    task: { run: async () => ((await step(tally)) ? 0 : longIdleMs) } satisfies UpkeepTask,

    /** Gives the bytes freed meanwhile, whether by this call or in the background. */
    async collectAll(signal: AbortSignal): Promise<number> {
      const before = tally.freedBytes;
      await turns.pass(() => db.write((tx) => tx.run(wakeSparsePacks, {})));
      while (await step(tally)) if (signal.aborted) throw abortError(signal);
      return Math.max(0, tally.freedBytes - before);
    },
  };
}
