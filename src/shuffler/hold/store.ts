import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { concat } from '../../support/groups.js';
import { randomNumberId } from '../../support/ids.js';
import { quote } from '../../support/names.js';
import type { SealedReport } from '../format/contents.js';
import { dayMs } from '../format/days.js';
import { formatLabel, type Label } from '../format/labels.js';
import { chance } from '../format/randomized-response.js';
import type { Topic } from '../rules/topics.js';
import { keyFor } from './lots.js';
import { mask } from './masks.js';
import { withoutReplays } from './replays.js';
import { bulk, isOpen, type PileRow, statement } from './tables.js';
import { tally } from './tallies.js';
import { drawLuck } from './threshold.js';

/** A report that its topic will take. */
export interface Arrival extends SealedReport {
  settings: Topic;
  /** It is refused if its topic would then hold more reports than this. */
  room: number;
  /** How many shufflers it has passed through. */
  hops: number;
  /** Absent if replays aren't looked for. */
  mark?: string;
}

/** Each is a few milliseconds of work. Jobs share this thread, and get a turn in between. */
const [reportsPerTurn, bucketsPerTurn] = [500, 25];

type NewPile = Label & Pick<PileRow, 'id' | 'release' | 'count' | 'hops' | 'luck' | 'after'>;

const upsertPile = statement((db, $: Params<NewPile>) =>
  db
    .insertInto('shufflerPiles')
    .values({
      ...{ id: $.id, topic: $.topic, crowd: $.crowd, day: $.day, release: $.release },
      ...{ count: $.count, hops: $.hops, luck: $.luck, after: $.after, sent: 0, failures: 0 },
    })
    .onConflict((conflict) =>
      conflict.columns(['topic', 'crowd', 'day']).where(isOpen).doUpdateSet({
        count: sql`shuffler_piles.count + excluded.count`,
        hops: sql`case when excluded.hops > shuffler_piles.hops then excluded.hops else shuffler_piles.hops end`,
      }),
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
  const kept: Arrival[] = [];
  await inTurns(concat(lists), reportsPerTurn, async (arrivals) => {
    kept.push(...(await withoutReplays(tx, arrivals)).filter(isKept));
  });
  for (const [topic, arrivals] of Map.groupBy(kept, ({ topic }) => topic)) await makeRoom(tx, topic, arrivals);

  const buckets = [...Map.groupBy(kept, formatLabel).values()];
  await inTurns(buckets, bucketsPerTurn, (some) => Promise.all(some.map((bucket) => addToPile(tx, bucket))));
}

/** On SQLite the hold has a connection of its own, so a rule that waits here holds up no job. */
async function inTurns<Item>(items: Item[], perTurn: number, work: (some: Item[]) => Promise<unknown>): Promise<void> {
  for (let start = 0; start < items.length; start += perTurn) {
    if (start > 0) await nextTurn();
    await work(items.slice(start, start + perTurn));
  }
}

function isKept({ settings: { dropProbability } }: Arrival): boolean {
  return dropProbability === 0 || chance() >= dropProbability;
}

async function makeRoom(tx: Transaction, topic: string, arrivals: Arrival[]): Promise<void> {
  const { held } = await tally(tx, topic, { held: arrivals.length });
  if (arrivals.every(({ room }) => held <= room)) return;
  throw new WaybillError(
    'TOPIC_FULL',
    `The topic ${quote(topic)} has no room for more. Send again after its next release.`,
  );
}

async function addToPile(tx: Transaction, arrivals: Arrival[]): Promise<void> {
  const { topic, crowd, day } = arrivals[0] as Arrival;
  const added = { count: arrivals.length, hops: arrivals.reduce((most, { hops }) => Math.max(most, hops), 0) };
  const fresh = { id: randomNumberId(), release: randomUUID(), luck: drawLuck(), after: new Uint8Array() };
  const { id: pile } = (await tx.first(upsertPile, { topic, crowd, day, ...added, ...fresh })) as PileRow;

  const arrival = Math.floor(tx.now / dayMs);
  const key = await keyFor(tx, { pile, arrival, topic });
  await inTurns(arrivals, reportsPerTurn, async (some) => {
    const bodies = some.map(({ body }) => body);
    tx.run(insertReports, { rows: mask(bodies, key).map(({ position, body }) => ({ pile, position, arrival, body })) });
  });
}
