import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { concat, groupBy } from '../../support/groups.js';
import { randomNumberId } from '../../support/ids.js';
import { quote } from '../../support/names.js';
import type { SealedReport } from '../format/contents.js';
import { dayMs } from '../format/days.js';
import { formatLabel, type Label } from '../format/labels.js';
import { chance } from '../format/randomized-response.js';
import { keepFresh } from '../marks.js';
import type { Topic } from '../rules/topics.js';
import { keyFor } from './lots.js';
import { mask } from './masks.js';
import { bulk, isOpen, type PileRow, statement } from './tables.js';
import { tally } from './tallies.js';
import { drawLuck } from './threshold.js';

/** A report that its topic will take. */
export interface Arrival extends SealedReport {
  settings: Topic;
  /** Absent if replays aren't looked for. */
  mark?: string;
}

const insertMarks = bulk({ mark: 'text' }, (db, input) =>
  db
    .insertInto('shufflerMarks')
    .columns(['mark'])
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) => conflict.doNothing())
    .returning('mark'),
);

const upsertPile = statement((db, $: Params<Label & Pick<PileRow, 'id' | 'release' | 'count' | 'luck' | 'after'>>) =>
  db
    .insertInto('shufflerPiles')
    .values({
      ...{ id: $.id, topic: $.topic, crowd: $.crowd, day: $.day, release: $.release },
      ...{ count: $.count, luck: $.luck, after: $.after, sent: 0, failures: 0 },
    })
    .onConflict((conflict) =>
      conflict
        .columns(['topic', 'crowd', 'day'])
        .where(isOpen)
        .doUpdateSet({ count: sql`shuffler_piles.count + excluded.count` }),
    )
    .returning('id'),
);

const insertReports = bulk({ pile: 'integer', position: 'bytes?', arrival: 'integer', body: 'bytes?' }, (db, input) =>
  db
    .insertInto('shufflerReports')
    .columns(['pile', 'position', 'arrival', 'body'])
    .expression(sql`select * from ${input}`),
);

/** Stores the reports that have not come before. One that is dropped is marked too, or a replay would try its luck again. */
export async function storeArrivals(tx: Transaction, lists: Arrival[][]): Promise<undefined> {
  const arrivals = concat(lists);
  const rows = arrivals.flatMap(({ mark }) => (mark === undefined ? [] : [{ mark }]));
  const kept = keepFresh(arrivals, await tx.all(insertMarks, { rows })).filter(
    ({ settings: { dropProbability } }) => dropProbability === 0 || chance() >= dropProbability,
  );
  for (const group of groupBy(kept, ({ topic }) => topic).values()) await makeRoom(tx, group);
  await Promise.all([...groupBy(kept, formatLabel).values()].map((bucket) => addToPile(tx, bucket)));
}

async function makeRoom(tx: Transaction, arrivals: Arrival[]): Promise<void> {
  const { name, capacity } = (arrivals[0] as Arrival).settings;
  if ((await tally(tx, name, { held: arrivals.length })).held <= capacity) return;
  throw new WaybillError(
    'TOPIC_FULL',
    `The topic ${quote(name)} is at its capacity. Send again after its next release.`,
  );
}

async function addToPile(tx: Transaction, arrivals: Arrival[]): Promise<void> {
  const { topic, crowd, day } = arrivals[0] as Arrival;
  const fresh = { id: randomNumberId(), release: randomUUID(), luck: drawLuck(), after: new Uint8Array() };
  const { id: pile } = (await tx.first(upsertPile, { topic, crowd, day, count: arrivals.length, ...fresh })) as PileRow;

  const arrival = Math.floor(tx.now / dayMs);
  const key = await keyFor(tx, { pile, arrival, topic });
  const bodies = arrivals.map(({ body }) => body);
  tx.run(insertReports, { rows: mask(bodies, key).map(({ position, body }) => ({ pile, position, arrival, body })) });
}
