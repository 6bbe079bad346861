import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits } from '../../support/limits.js';
import { checkName } from '../../support/names.js';
import { defaultDelta } from '../format/randomized-response.js';
import type { AnalyzerSettings } from '../messages.js';
import { dropAnalyzer } from '../rules/configure.js';
import { lockTopic, readTopics, unknownTopic } from '../rules/topics.js';
import { parseRandomize } from '../settings.js';
import { statement, type TopicRow } from '../tables.js';

export function analyzedOf({ name, analyzer }: Pick<TopicRow, 'name' | 'analyzer'>) {
  if (!analyzer) throw unknownTopic('analyzer', name);
  const { randomize, delta = defaultDelta, keepMs }: AnalyzerSettings = JSON.parse(analyzer);
  return { randomization: randomize === undefined ? undefined : parseRandomize(randomize), delta, keepMs };
}

/** The settings of a topic that this node analyzes. */
export async function readAnalyzed(tx: Transaction, name: string) {
  const [row] = await readTopics(tx, [checkName('topic', name)]);
  return analyzedOf(row ?? { name, analyzer: null });
}

const deletions = (
  [
    ['analyzerCounts', 'json'],
    ['analyzerReleases', 'release'],
    ['analyzerReports', 'seq'],
  ] as const
).map(([table, key]) =>
  statement((db, $: Params<{ topic: string }>, dialect) => {
    const some = db.selectFrom(table).select(key).where('topic', '=', $.topic).limit(sql.lit(batchLimits.items));
    return db.deleteFrom(table).where('topic', '=', $.topic).where(dialect.amongRows(key, some)).returning('day');
  }),
);

/** The topic goes with the last of its rows, so that one declared again never finds any. */
export async function removeAnalyzed(db: Database, topic: string): Promise<boolean> {
  for (;;) {
    const found = await db.write(async (tx) => {
      await lockTopic(tx, topic);
      for (const deletion of deletions) if (await tx.first(deletion, { topic })) return undefined;
      return dropAnalyzer(tx, topic);
    });
    if (found !== undefined) return found;
  }
}
