import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import { batchLimits } from '../../support/limits.js';
import { pages } from '../../support/pages.js';
import type { Label } from '../format/labels.js';
import type { DaysRequest } from '../messages.js';
import { statement } from '../tables.js';

/** A count of a bucket's reports, by value or by release. */
export type Tallied = Omit<Label, 'topic'> & { key: string; count: number };

const pageOfRows = sql.lit(batchLimits.items);

const pageOf = (table: 'analyzerCounts' | 'analyzerReleases', key: 'json' | 'release') =>
  statement((db, $: Params<Label & { key: string; to: string }>) =>
    db
      .selectFrom(table)
      .select(['day', 'crowd', sql.ref<string>(key).as('key'), 'count'])
      .where('topic', '=', $.topic)
      .where(sql<boolean>`(day, crowd, ${sql.ref(key)}) > (${$.day}, ${$.crowd}, ${$.key})`)
      .where('day', '<=', $.to)
      .orderBy(sql`day, crowd, ${sql.ref(key)}`)
      .limit(pageOfRows),
  );
const selectTallied = { values: pageOf('analyzerCounts', 'json'), releases: pageOf('analyzerReleases', 'release') };

const selectReports = statement((db, $: Params<{ topic: string; after: number }>) =>
  db
    .selectFrom('analyzerReports')
    .select(['seq', 'day', 'crowd', 'json', 'sealed'])
    .where('topic', '=', $.topic)
    .where('seq', '>', $.after)
    .orderBy('seq')
    .limit(pageOfRows),
);

export function readTallied(
  db: Database,
  by: keyof typeof selectTallied,
  { topic, from = '', to = '9999-12-31' }: DaysRequest,
) {
  const readAfter = (last?: Tallied) =>
    db.read((tx) => tx.all(selectTallied[by], { topic, to, day: from, crowd: '', key: '', ...last }));
  return pages<Tallied>(readAfter, batchLimits.items);
}

export async function* readReports(db: Database, topic: string, setAside: boolean) {
  type Row = { seq: number; day: string; crowd: string; json: string | null; sealed: Uint8Array | null };
  const readAfter = (last?: Row) => db.read((tx) => tx.all(selectReports, { topic, after: last?.seq ?? 0 }));
  for await (const rows of pages<Row>(readAfter, batchLimits.items)) {
    yield rows
      .filter(({ json }) => (json === null) === setAside)
      .map(({ day, crowd, json, sealed }) => ({ day, crowd, json: json ?? undefined, sealed: sealed ?? undefined }));
  }
}
