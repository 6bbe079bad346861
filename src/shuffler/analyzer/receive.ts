import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { textOf } from '../format/bytes.js';
import { bindingOf, type Label } from '../format/labels.js';
import { canonicalJson, type Randomization } from '../format/values.js';
import { keepFresh, markOf } from '../marks.js';
import type { ReleaseBatch } from '../messages.js';
import { Opener } from '../opener.js';
import { readKeys } from '../rules/keys.js';
import { lockTopic, saveTopic } from '../rules/topics.js';
import { bulk } from '../tables.js';
import { analyzedOf, readAnalyzed } from './topics.js';

export type Receive = (batch: ReleaseBatch) => Promise<void>;

interface Opened {
  mark: string;
  json: string | null;
  sealed: Uint8Array | null;
}

type Shared = Params<Label & { expiresAt: number | null }>;

const insertReports = bulk({ mark: 'text', json: 'text?', sealed: 'bytes?' }, (db, input, $: Shared) =>
  db
    .insertInto('analyzerReports')
    .columns(['topic', 'day', 'crowd', 'expiresAt', 'mark', 'json', 'sealed'])
    .expression(
      sql`select ${$.topic}, ${$.day}, ${$.crowd}, cast(${$.expiresAt} as bigint), * from ${input} where true`,
    )
    .onConflict((conflict) => conflict.column('mark').doNothing())
    .returning('mark'),
);

const addTo = (table: 'analyzerCounts' | 'analyzerReleases', column: 'json' | 'release') =>
  bulk({ key: 'text', count: 'integer' }, (db, input, $: Params<Label>) =>
    db
      .insertInto(table)
      .expression(sql`select ${$.topic}, ${$.day}, ${$.crowd}, * from ${input} where true`)
      .onConflict((conflict) =>
        conflict
          .expression(sql`topic, day, crowd, ${sql.ref(column)}`)
          .doUpdateSet({ count: sql`${sql.ref(`${table}.count`)} + excluded.count` }),
      ),
  );
const addToCounts = addTo('analyzerCounts', 'json');
const addToRelease = addTo('analyzerReleases', 'release');

/** Opens a batch, and counts the reports in it that have not come before. */
export function receiverOn(db: Database): Receive {
  const opener = new Opener('analyzer');
  return async (batch) => {
    const [{ randomization }, keys] = await db.read((tx) =>
      Promise.all([readAnalyzed(tx, batch.topic), readKeys(tx, 'analyzer')]),
    );
    const open = opener.using(keys);
    const binding = bindingOf(batch, randomization?.text);
    const reports: Opened[] = [];
    for (const sealed of batch.reports) {
      const json = readValue(await open(sealed, binding), randomization);
      reports.push({ mark: markOf(batch, sealed), json, sealed: json === null ? sealed : null });
    }
    await db.write((tx) => count(tx, batch, reports, randomization));
  };
}

/** Anyone can seal anything to a public key, so a value is checked as a sender would have checked it. */
function readValue(content: Uint8Array | undefined, randomization: Randomization | undefined): string | null {
  try {
    const json = content ? canonicalJson(JSON.parse(textOf(content))) : null;
    return json !== null && randomization?.values.includes(json) === false ? null : json;
  } catch {
    return null;
  }
}

async function count(tx: Transaction, batch: ReleaseBatch, reports: Opened[], openedUnder: Randomization | undefined) {
  const row = await lockTopic(tx, batch.topic);
  const { randomization, keepMs } = analyzedOf(row);
  if (randomization?.text !== openedUnder?.text) {
    throw new WaybillError('UNAVAILABLE', "The topic's randomize has just been changed. Send the batch again.");
  }

  const expiresAt = keepMs === undefined ? null : tx.now + keepMs;
  const fresh = keepFresh(reports, await tx.all(insertReports, { ...batch, expiresAt, rows: reports }));
  const values = fresh.flatMap(({ json }) => json ?? []);
  const counts = [...Map.groupBy(values, (json) => json)].map(([key, { length }]) => ({ key, count: length }));
  tx.run(addToCounts, { ...batch, rows: counts });
  if (openedUnder && values.length > 0) {
    tx.run(addToRelease, { ...batch, rows: [{ key: batch.release, count: values.length }] });
  }
  saveTopic(tx, {
    ...row,
    counted: row.counted + values.length,
    setAside: row.setAside + fresh.length - values.length,
  });
}
