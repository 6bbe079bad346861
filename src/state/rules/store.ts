import { sql } from 'kysely';
import type { FoundBlob } from '../../blobs/rules/refs.js';
import type { InputColumns } from '../../db/dialect.js';
import type { Params, Row } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { partition } from '../../support/groups.js';
import type { KeyWrite } from '../messages.js';
import { bulk, type EntryRow, type NodeRow, statement, topics } from '../tables.js';
import { countIn } from './digests.js';
import { noteMentions } from './mentions.js';
import type { Scopes } from './scopes.js';

const oldColumns = ['key', 'stamp', 'node', 'tag', 'floor', 'files'] as const;

/** What a write needs to know of the entry that it replaces. */
export type Old = Pick<EntryRow, (typeof oldColumns)[number]>;

/** A transaction that has the node's row locked. */
export interface Writing {
  tx: Transaction;
  node: NodeRow;
  scopes: Scopes;
}

const own = {
  key: 'text',
  seq: 'integer',
  stamp: 'integer',
  tag: 'integer',
  floor: 'integer?',
  size: 'integer?',
  json: 'text?',
} as const;
const rare = {
  node: 'text',
  source: 'text?',
  expiresAt: 'integer?',
  ttlMs: 'integer?',
  files: 'text?',
  bytes: 'bytes?',
} as const;

const upsertWith = <const Columns extends InputColumns>(varying: Columns, shared: string[]) =>
  bulk(varying, (db, input, $: Params<Row>) => {
    const names = [...Object.keys(varying), ...shared] as (keyof EntryRow)[];
    const values = [sql`*`, ...shared.map((name) => $[name])];
    const replaced = Object.fromEntries(names.slice(1).map((name) => [name, sql.ref(`excluded.${name}`)]));
    return db
      .insertInto('entries')
      .columns(names)
      .expression(sql`select ${sql.join(values)} from ${input} where true`)
      .onConflict((conflict) => conflict.column('key').doUpdateSet(replaced));
  });

const upsertVaried = upsertWith({ ...own, ...rare }, []);
/** Entries that are written together mostly agree in all but a few columns, and the rest are passed once. */
const upsertAlike = upsertWith(own, Object.keys(rare));

const selectOld = statement((db, $: Params<{ keys: string[] }>, dialect) =>
  db.selectFrom('entries').select(oldColumns).where(dialect.among('key', $.keys)),
);

const deleteKeys = statement((db, $: Params<{ keys: string[] }>, dialect) =>
  db.deleteFrom('entries').where(dialect.among('key', $.keys)),
);

/** By key: the entries that these writes would replace. */
export async function findOld(tx: Transaction, writes: { key: string }[]): Promise<Map<string, Old>> {
  const keys = writes.map(({ key }) => key);
  return new Map((await tx.all(selectOld, { keys })).map((row) => [row.key, row]));
}

/** The columns that hold a write's value. */
export function contentOf({ json, bytes, files }: Pick<KeyWrite, 'json' | 'bytes' | 'files'>) {
  const size = json === undefined ? bytes?.length : Buffer.byteLength(json);
  if (size === undefined) return { size: null, files: null, json: null, bytes: null };
  const listed = files?.items.length ? JSON.stringify(files.items) : null;
  return {
    size: size + (listed === null ? 0 : Buffer.byteLength(listed)),
    files: listed,
    json: json ?? null,
    bytes: bytes ?? null,
  };
}

/**
 * Every change of an entry is made by this. Each key may occur once, and `seq` is set here. `replaced` are
 * the entries that they replace, and `blobs` the files of those that are written here.
 */
export async function storeEntries(
  { tx, node, scopes }: Writing,
  entries: EntryRow[],
  replaced: Old[],
  blobs?: Map<string, FoundBlob>,
) {
  if (entries.length === 0) return;
  for (const entry of entries) entry.seq = ++node.seq;
  // A tombstone is for peers and watchers only.
  const [rows, forgotten] = partition(entries, ({ size }) => size !== null || node.linked || node.watched);
  if (forgotten.length > 0) {
    tx.run(deleteKeys, { keys: forgotten.map(({ key }) => key) });
    node.pruned = node.seq;
  }
  const [first] = rows;
  if (first) tx.run(rows.every((row) => areAlike(row, first)) ? upsertAlike : upsertVaried, { ...first, rows });

  countIn(tx, await scopes.of(tx, node), rows, replaced);
  tx.notify(topics.changed);
  if (rows.some(({ expiresAt, size }) => expiresAt !== null && size !== null)) tx.notify(topics.expiring);

  const filed = rows.filter(({ files }) => files !== null);
  const filedKeys = replaced.filter(({ files }) => files !== null).map(({ key }) => key);
  if (filed.length > 0) node.filed = 1;
  if (filed.length + filedKeys.length > 0) await noteMentions(tx, filed, filedKeys, blobs);
}

/** Leaves no trace of these tombstones, so that peers' entries for their keys are taken again. */
export async function eraseTombstones({ tx, node, scopes }: Writing, tombstones: Old[]): Promise<void> {
  tx.run(deleteKeys, { keys: tombstones.map(({ key }) => key) });
  countIn(tx, await scopes.of(tx, node), [], tombstones);
}

function areAlike(a: EntryRow, b: EntryRow): boolean {
  return (
    a.node === b.node &&
    a.source === b.source &&
    a.expiresAt === b.expiresAt &&
    a.ttlMs === b.ttlMs &&
    a.files === b.files &&
    a.bytes === b.bytes
  );
}
