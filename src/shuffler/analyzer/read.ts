import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import { batchLimits } from '../../support/limits.js';
import type { Label } from '../format/labels.js';
import { estimate } from '../format/randomized-response.js';
import type { Randomization } from '../format/values.js';
import type { DaysRequest, ValueCountMessage } from '../messages.js';
import { statement } from '../tables.js';

/** A count of a bucket's reports, by value or by release. */
type Tallied = Omit<Label, 'topic'> & { key: string; count: number };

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

async function* pages<Row>(read: (last: Row | undefined) => Promise<Row[]>): AsyncIterable<Row[]> {
  for (let last: Row | undefined; ; ) {
    const page = await read(last);
    yield page;
    if (page.length < batchLimits.items) return;
    last = page.at(-1);
  }
}

export function readTallied(
  db: Database,
  by: keyof typeof selectTallied,
  { topic, from = '', to = '9999-12-31' }: DaysRequest,
) {
  return pages<Tallied>((last) =>
    db.read((tx) => tx.all(selectTallied[by], { topic, to, day: from, crowd: '', key: '', ...last })),
  );
}

export async function* readReports(db: Database, topic: string, setAside: boolean) {
  type Row = { seq: number; day: string; crowd: string; json: string | null; sealed: Uint8Array | null };
  for await (const rows of pages<Row>((last) =>
    db.read((tx) => tx.all(selectReports, { topic, after: last?.seq ?? 0 })),
  )) {
    yield rows
      .filter(({ json }) => (json === null) === setAside)
      .map(({ day, crowd, json, sealed }) => ({ day, crowd, json: json ?? undefined, sealed: sealed ?? undefined }));
  }
}

/** Corrects each bucket's counts for randomized response. A listed value that nobody gave gets a row too. */
export async function* corrected(tallied: AsyncIterable<Tallied[]>, randomization: Randomization) {
  let bucket: Tallied[] = [];
  for await (const page of tallied) {
    for (const row of page) {
      if (bucket[0] && (bucket[0].day !== row.day || bucket[0].crowd !== row.crowd)) {
        yield correct(bucket, randomization);
        bucket = [];
      }
      bucket.push(row);
    }
  }
  if (bucket.length > 0) yield correct(bucket, randomization);
}

function correct(bucket: Tallied[], randomization: Randomization): ValueCountMessage[] {
  const { day, crowd } = bucket[0] as Tallied;
  const total = bucket.reduce((sum, { count }) => sum + count, 0);
  return randomization.values.map((json) => {
    const observed = bucket.find(({ key }) => key === json)?.count ?? 0;
    return { day, crowd, json, observed, ...estimate(observed, total, randomization) };
  });
}
