import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { pageOfAway, recallJobs } from '../../queue/relay/away.js';
import { loadingLanes } from '../../queue/relay/lanes.js';
import { releaseOwed } from '../../queue/relay/owed.js';
import { dropFollowNudges } from '../../queue/relay/take.js';
import { phases } from '../../queue/tables.js';
import { forgetSignposts } from '../rules/custody.js';
import { statement } from '../tables.js';

const selectGone = statement((db) => db.selectFrom('gonePeers').selectAll().limit(sql.lit(1)));
const deleteGone = statement((db, $: Params<{ peer: number; node: string }>) =>
  db.deleteFrom('gonePeers').where('peer', '=', $.peer).where('node', '=', $.node),
);

/** False once the peer has no more jobs. */
async function recallSome(tx: Transaction, peer: number): Promise<boolean> {
  for (const phase of [phases.plain, phases.cancelWanted, phases.cancelAsked, ...loadingLanes]) {
    const ids = (await pageOfAway(tx, peer, phase)).map(({ id }) => id);
    await recallJobs(tx, peer, ids);
    if (ids.length > 0) return true;
  }
  return false;
}

/** Takes back the jobs that forgotten peers had, and clears all that waited for them or pointed to them. */
export async function clearGonePeers(db: Database): Promise<void> {
  for (;;) {
    const gone = await db.read((tx) => tx.first(selectGone, {}));
    if (!gone) return;
    const { peer, node } = gone;
    while (await db.write(async (tx) => (await recallSome(tx, peer)) || releaseOwed(tx, peer)));
    let last = await db.write((tx) => forgetSignposts(tx, node));
    while (last) last = await db.write((tx) => forgetSignposts(tx, node, last));
    await db.write((tx) => {
      dropFollowNudges(tx, peer);
      tx.run(deleteGone, gone);
    });
  }
}

/** Finishes a `forget` that was interrupted. */
export const finishForgetting: UpkeepTask = {
  run: (db) => clearGonePeers(db).then(() => longIdleMs),
};
