import { type SelectQueryBuilder, sql } from 'kysely';
import { integerRow } from '../../db/row-value.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits } from '../../support/limits.js';
import type { Selection } from '../keys.js';
import { type EntryRow, type StateTables, statement } from '../tables.js';
import type { Counted } from './digests.js';
import { pageOfEntries, withValues } from './read.js';

/** The stamps from `start` up to `end`. Reading moves `start` on, and `seq` is then the last row read with that stamp. */
export interface StampRange {
  start: number;
  end: number;
  seq?: number;
}

const writesAtOnce = 2500;

type Bounds = Params<Required<StampRange> & { from: string; to: string }>;

/** The keys are compared in a way that can't use their index. */
const inRange = <Row>(query: SelectQueryBuilder<StateTables, 'entries', Row>, $: Bounds) =>
  query
    .where(sql<boolean>`(stamp, seq) > ${integerRow([$.start, $.seq])}`)
    .where('stamp', '<', $.end)
    .where(sql<boolean>`key || '' between ${$.from} and ${$.to}`)
    .orderBy('stamp')
    .orderBy('seq');

const selectWrites = statement((db, $: Bounds) =>
  inRange(db.selectFrom('entries').select(['key', 'stamp', 'tag', 'seq']).limit(sql.lit(writesAtOnce)), $),
);

const selectByKey = statement((db, $: Params<{ from: string; to: string }>) =>
  db
    .selectFrom('entries')
    .select(['key', 'stamp', 'tag'])
    .where('key', '>=', $.from)
    .where('key', '<=', $.to)
    .orderBy('key')
    .limit(sql.lit(writesAtOnce)),
);

const selectEntries = statement((db, $: Bounds) => inRange(pageOfEntries(db), $));

function restAfter(last: Pick<EntryRow, 'stamp' | 'seq'> | undefined, { end }: StampRange): StampRange | undefined {
  return last && { start: last.stamp, seq: last.seq, end };
}

/** All of a selection's writes in some ranges, oldest first, if it has few. They need not be sought among all others. */
export async function readFewWrites(tx: Transaction, { from, to, has }: Selection, ranges: StampRange[]) {
  const rows = await tx.all(selectByKey, { from, to });
  if (rows.length === writesAtOnce) return undefined;
  const inRanges = (stamp: number) => ranges.some(({ start, end }) => stamp >= start && stamp < end);
  return rows.filter(({ key, stamp }) => has(key) && inRanges(stamp)).sort((a, b) => a.stamp - b.stamp);
}

/** The next of a selection's writes in a range, oldest first, and the `rest` of the range. */
export async function readWrites(tx: Transaction, { from, to, has }: Selection, range: StampRange) {
  const rows = await tx.all(selectWrites, { seq: 0, ...range, from, to });
  return { writes: rows.filter(({ key }) => has(key)) as Counted[], rest: restAfter(rows[writesAtOnce - 1], range) };
}

/** A batch of a selection's entries in some ranges, oldest first, and the `rest` of the ranges. */
export async function readEntries(tx: Transaction, { from, to, has }: Selection, ranges: StampRange[]) {
  const rows: EntryRow[] = [];
  let rest: StampRange[] = [];
  for (const [index, range] of ranges.entries()) {
    const page = await tx.all(selectEntries, { seq: 0, ...range, from, to });
    rows.push(...page.filter(({ key }) => has(key)));
    const unread = restAfter(page[batchLimits.items - 1], range);
    if (!unread && rows.length < batchLimits.items) continue;
    rest = [...(unread ? [unread] : []), ...ranges.slice(index + 1)];
    break;
  }

  const entries = await withValues(tx, rows);
  const last = entries.at(-1);
  if (last && entries.length < rows.length) {
    const [cut, ...later] = ranges.filter(({ end }) => end > last.stamp);
    rest = [restAfter(last, cut as StampRange) as StampRange, ...later];
  }
  return { entries, rest };
}
