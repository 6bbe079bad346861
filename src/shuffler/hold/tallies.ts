import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { ShufflerTopicMessage } from '../messages.js';
import type { Topic } from '../rules/topics.js';
import { ticksOf } from '../schedule.js';
import { isFrozen, statement, type TallyRow } from './tables.js';

type Totals = Pick<TallyRow, 'held' | 'released' | 'abandoned'>;
type ByTopic = Params<{ topic: string }>;

const upsertTally = statement((db, $: Params<Totals & { topic: string }>) =>
  db
    .insertInto('shufflerTallies')
    .values({ topic: $.topic, tickAt: 0, held: $.held, released: $.released, abandoned: $.abandoned })
    .onConflict((conflict) =>
      conflict.column('topic').doUpdateSet({
        held: sql`shuffler_tallies.held + excluded.held`,
        released: sql`shuffler_tallies.released + excluded.released`,
        abandoned: sql`shuffler_tallies.abandoned + excluded.abandoned`,
      }),
    )
    .returningAll(),
);

export const selectTally = statement((db, $: ByTopic) =>
  db.selectFrom('shufflerTallies').selectAll().where('topic', '=', $.topic),
);

export const deleteTally = statement((db, $: ByTopic) =>
  db.deleteFrom('shufflerTallies').where('topic', '=', $.topic).where('held', '=', sql.lit(0)),
);

const selectReleasing = statement((db, $: ByTopic) =>
  db
    .selectFrom('shufflerPiles')
    .select([
      sql<number>`cast(coalesce(sum(count - sent), 0) as bigint)`.as('releasing'),
      sql<string | null>`max(error)`.as('error'),
    ])
    .where('topic', '=', $.topic)
    .where(isFrozen),
);

/** Adds to a topic's totals, and locks its reports for the rest of this transaction. */
export async function tally(tx: Transaction, topic: string, change: Partial<Totals> = {}): Promise<TallyRow> {
  return (await tx.first(upsertTally, { topic, held: 0, released: 0, abandoned: 0, ...change })) as TallyRow;
}

export async function describeTopic(tx: Transaction, topic: Topic): Promise<ShufflerTopicMessage> {
  const { name, threshold } = topic;
  const { held = 0, released = 0, abandoned = 0 } = (await tx.first(selectTally, { topic: name })) ?? {};
  const { releasing = 0, error } = (await tx.first(selectReleasing, { topic: name })) ?? {};
  const step = threshold + topic.noise;
  return {
    ...{ name, url: topic.to?.url, public: topic.public, threshold, nextReleaseAt: ticksOf(topic, tx.now).next },
    ...{ waiting: Math.floor((held - releasing) / step) * step, releasing, released, abandoned },
    lastError: error ?? undefined,
  };
}
