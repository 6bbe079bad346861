import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLength, batchLimits } from '../../support/limits.js';
import type { Selection } from '../keys.js';
import type { EntryMessage } from '../messages.js';
import { type EntryRow, type NodeRow, type StateTables, statement } from '../tables.js';
import { readNode } from './node.js';

/** Larger values are read only once it is known how many fit in a batch. */
const smallBytes = 2048;

const facts = ['seq', 'key', 'stamp', 'node', 'tag', 'floor', 'source', 'size', 'expiresAt', 'ttlMs'] as const;
const values = ['files', 'json', 'bytes'] as const;

/** Its rows must go through `withValues`. */
export function pageOfEntries(db: Kysely<StateTables>) {
  const ifSmall = (name: string) => sql`case when size <= ${sql.lit(smallBytes)} then ${sql.ref(name)} end`.as(name);
  return db
    .selectFrom('entries')
    .select([...facts, ...values.map(ifSmall)])
    .limit(sql.lit(batchLimits.items))
    .$castTo<EntryRow>();
}

const selectValues = statement((db, $: Params<{ keys: string[] }>, dialect) =>
  db
    .selectFrom('entries')
    .select(['key', ...values])
    .where(dialect.among('key', $.keys)),
);

const selectByKeys = statement((db, $: Params<{ keys: string[] }>, dialect) =>
  pageOfEntries(db).clearLimit().where(dialect.among('key', $.keys)),
);

const selectRange = statement((db, $: Params<{ from: string; after: string; to: string }>) =>
  pageOfEntries(db).where('key', '>=', $.from).where('key', '<=', $.to).where('key', '<>', $.after).orderBy('key'),
);

const selectChanges = statement((db, $: Params<{ after: number }>) =>
  pageOfEntries(db).where('seq', '>', $.after).orderBy('seq'),
);

export const weightOfEntry = ({ key, size }: EntryRow) => (size ?? 0) + key.length + 40;

/** As many of `rows` as make a batch, each with its value. */
export async function withValues(tx: Transaction, rows: EntryRow[]): Promise<EntryRow[]> {
  const batch = rows.slice(0, batchLength(rows, weightOfEntry));
  const large = new Map(batch.filter(({ size }) => (size ?? 0) > smallBytes).map((row) => [row.key, row]));
  const loaded = large.size > 0 ? await tx.all(selectValues, { keys: [...large.keys()] }) : [];
  for (const row of loaded) Object.assign(large.get(row.key) as EntryRow, row);
  return batch;
}

function isLive({ size, expiresAt }: EntryRow, now: number): boolean {
  return size !== null && (expiresAt === null || expiresAt > now);
}

export function toMessage({ key, stamp, node, expiresAt, files, json, bytes }: EntryRow): EntryMessage {
  const entry: EntryMessage = { key, stamp, node };
  if (json !== null) entry.json = json;
  // The copy owns its memory, whatever the driver handed over.
  if (bytes !== null) entry.bytes = new Uint8Array(bytes);
  if (expiresAt !== null) entry.expiresAt = expiresAt;
  if (files !== null) entry.files = { items: JSON.parse(files) };
  return entry;
}

export async function getEntries(tx: Transaction, keys: string[]) {
  const found = new Map((await tx.all(selectByKeys, { keys })).map((row) => [row.key, row]));
  const live = [...new Set(keys)].flatMap((key) => found.get(key) ?? []).filter((row) => isLive(row, tx.now));
  const batch = await withValues(tx, live);
  const leftOut = live[batch.length];
  return { entries: batch.map(toMessage), answered: leftOut ? keys.indexOf(leftOut.key) : keys.length };
}

/** The live entries of a selection in the next stretch of the index, without their values. `next` is where that ends. */
export async function scanKeys(tx: Transaction, { from, to, has }: Selection, after: string) {
  const later = Buffer.compare(Buffer.from(after), Buffer.from(from)) > 0;
  const rows = await tx.all(selectRange, { from: later ? after : from, after, to });
  return { rows: rows.filter((row) => isLive(row, tx.now) && has(row.key)), next: rows[batchLimits.items - 1]?.key };
}

/** The entries whose last change is after `from` and up to `to`, and the node as it was when they were read. */
export interface Changes {
  from: number;
  to: number;
  entries: EntryRow[];
  node: NodeRow;
}

export async function readChanges(tx: Transaction, after: number): Promise<Changes> {
  const [node, rows] = await Promise.all([readNode(tx), tx.all(selectChanges, { after })]);
  const entries = await withValues(tx, rows);
  const whole = entries.length === rows.length && rows.length < batchLimits.items;
  return { from: after, to: whole ? node.seq : (entries.at(-1) as EntryRow).seq, entries, node };
}
