import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits } from '../../support/limits.js';
import { dayMs } from '../format/days.js';
import type { Topic } from '../rules/topics.js';
import { deleteLots } from './lots.js';
import { endPile, isLast, passStep, readStep, selectNextRelease } from './releases.js';
import { isOpen, statement } from './tables.js';
import { deleteTally, tally } from './tallies.js';
import { isCrowd, type Threshold } from './threshold.js';

/** Which reports go: those of a topic's piles that are under this threshold, if they arrived on the day `through` or before. */
interface Disposal extends Threshold {
  name: string;
  through: number;
}

type Lots = { pile: number; through: number };

const pilesPerCommit = 50;
const batchOfRows = sql.lit(batchLimits.items);

const selectDisposable = statement((db, $: Params<Disposal>) =>
  db
    .selectFrom('shufflerLots')
    .select('pile')
    .where('topic', '=', $.name)
    .where('arrival', '<=', $.through)
    .where(
      db
        .selectFrom('shufflerPiles')
        .select(sql<boolean>`${isOpen} and not ${isCrowd($)}`.as('small'))
        .where('id', '=', sql.ref<number>('shufflerLots.pile'))
        .$asScalar(),
    )
    .limit(sql.lit(pilesPerCommit)),
);

const deleteArrivals = statement((db, $: Params<Lots>, dialect) => {
  const disposable = db.selectFrom('shufflerReports').select('position').where('pile', '=', $.pile);
  return db
    .deleteFrom('shufflerReports')
    .where('pile', '=', $.pile)
    .where(dialect.amongRows('position', disposable.where('arrival', '<=', $.through).limit(batchOfRows)))
    .returning('arrival');
});

const shrinkPile = statement((db, $: Params<{ pile: number; by: number }>) =>
  db
    .updateTable('shufflerPiles')
    .set({ count: sql`count - ${$.by}` })
    .where('id', '=', $.pile)
    .returning('count'),
);

/** Time is counted from the end of the day of arrival, which is all that is known of it. */
export function disposalOf(topic: Topic, now: number): Disposal {
  return { ...topic, through: Math.floor((now - topic.disposeAfterMs) / dayMs) - 1 };
}

export async function hasDisposable(tx: Transaction, disposal: Disposal): Promise<boolean> {
  return (await tx.first(selectDisposable, disposal)) !== undefined;
}

/** Destroys a batch of reports. False if there were none. */
export async function disposeBatch(tx: Transaction, disposal: Disposal): Promise<boolean> {
  await tally(tx, disposal.name);
  const piles = new Set((await tx.all(selectDisposable, disposal)).map(({ pile }) => pile));
  let disposed = 0;
  for (const pile of piles) {
    const lots = { pile, through: disposal.through };
    const { length } = await tx.all(deleteArrivals, lots);
    if ((await tx.first(shrinkPile, { pile, by: length }))?.count === 0) endPile(tx, pile);
    else if (length < batchLimits.items) tx.run(deleteLots, lots);
    disposed += length;
    if (disposed >= batchLimits.items) break;
  }
  await tally(tx, disposal.name, { held: -disposed });
  return piles.size > 0;
}

/** Destroys a release's next batch. False if that was its last. */
async function abandonBatch(tx: Transaction, pile: number): Promise<boolean> {
  const step = await readStep(tx, pile);
  if (step) await passStep(tx, step, 'abandoned');
  return !!step && !isLast(step);
}

/** Destroys what is left of a release. */
export async function abandon(hold: Database, pile: number): Promise<void> {
  while (await hold.write((tx) => abandonBatch(tx, pile)));
}

/** Destroys a batch of a topic's reports, of whatever pile. False if nothing of the topic is left. */
export async function destroyBatch(tx: Transaction, name: string): Promise<boolean> {
  if (await disposeBatch(tx, { name, threshold: 2 ** 32, noise: 0, through: Number.MAX_SAFE_INTEGER })) return true;
  const release = await tx.first(selectNextRelease, { topic: name });
  if (release) await abandonBatch(tx, release.id);
  else tx.run(deleteTally, { topic: name });
  return release !== undefined;
}
