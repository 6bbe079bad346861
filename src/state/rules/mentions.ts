import { sql } from 'kysely';
import type { FileMessage } from '../../blobs/messages.js';
import { audiences } from '../../blobs/rules/access.js';
import { addRefs, dropRef, type FoundBlob } from '../../blobs/rules/refs.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped } from '../../support/scope.js';
import { withSignposts } from '../signposts.js';
import { bulk, type EntryRow, type MentionRow, statement, topics } from '../tables.js';

// A mention is one blob that one key's entry refers to, whether or not this node holds it. All changes
// to mentions are made with the node's row locked.

export const holderOfKey = (key: string) => scoped('key', key);

const columns = {
  key: 'text',
  blob: 'text',
  size: 'integer',
  seq: 'integer',
  stamp: 'integer',
  source: 'text?',
  held: 'integer',
  custody: 'integer',
  signposts: 'text',
} as const;
const names = Object.keys(columns) as (keyof MentionRow)[];

const upsertMentions = bulk(columns, (db, input) =>
  db
    .insertInto('mentions')
    .columns(names)
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) =>
      conflict
        .columns(['key', 'blob'])
        .doUpdateSet(Object.fromEntries(names.slice(2).map((name) => [name, sql.ref(`excluded.${name}`)]))),
    ),
);

const selectOfKeys = statement((db, $: Params<{ keys: string[] }>, dialect) =>
  db.selectFrom('mentions').selectAll().where(dialect.among('key', $.keys)),
);

const deleteMention = statement((db, $: Params<Pick<MentionRow, 'key' | 'blob'>>) =>
  db.deleteFrom('mentions').where('key', '=', $.key).where('blob', '=', $.blob),
);

export const nameOf = ({ key, blob }: Pick<MentionRow, 'key' | 'blob'>) => blob + key;

/** By `nameOf`. */
export async function mentionsOfKeys(tx: Transaction, keys: string[]): Promise<Map<string, MentionRow>> {
  return new Map((keys.length > 0 ? await tx.all(selectOfKeys, { keys }) : []).map((row) => [nameOf(row), row]));
}

export function saveMentions(tx: Transaction, rows: MentionRow[]): void {
  if (rows.length > 0) tx.run(upsertMentions, { rows });
}

/** Keeps a blob, whose row must be held, for as long as the mention. `readers` may read it, beside the key's. */
export function holdMentioned(tx: Transaction, key: string, { seq, id }: FoundBlob, readers: string[] = []): void {
  const all = [audiences.key(key), ...readers.map(audiences.caller)];
  addRefs(
    tx,
    all.map((audience) => ({ holder: holderOfKey(key), name: id, audience, blob: seq, expiresAt: null })),
  );
}

async function letGoOfMentioned(tx: Transaction, mentions: MentionRow[]): Promise<void> {
  await Promise.all(
    mentions.filter(({ held }) => held).map(({ key, blob }) => dropRef(tx, { holder: holderOfKey(key), name: blob })),
  );
}

/**
 * Follows new entries that have files, or that replace those of `filedKeys`. This node has custody of the
 * `blobs` of its own writes. What a key held before it holds still, but a peer's word alone gives it no blob.
 */
export async function noteMentions(
  tx: Transaction,
  entries: EntryRow[],
  filedKeys: string[],
  blobs?: Map<string, FoundBlob>,
) {
  const olds = await mentionsOfKeys(tx, filedKeys);
  const rows = new Map<string, MentionRow>();
  for (const { key, seq, stamp, node, source, files } of entries) {
    for (const { id: blob, size } of JSON.parse(files as string) as FileMessage[]) {
      const { held = 0, custody = 0, signposts = '[]' } = olds.get(nameOf({ key, blob })) ?? {};
      const own = blobs?.get(blob);
      if (own) holdMentioned(tx, key, own);
      rows.set(nameOf({ key, blob }), {
        ...{ key, blob, size, seq, stamp, source },
        ...(own ? { held: 1, custody: 1 } : { held, custody }),
        signposts: source === null ? signposts : withSignposts(signposts, [{ node, at: tx.now }]),
      });
    }
  }

  const gone = [...olds].filter(([name]) => !rows.has(name)).map(([, mention]) => mention);
  for (const mention of gone) tx.run(deleteMention, mention);
  await letGoOfMentioned(tx, gone);
  saveMentions(tx, [...rows.values()]);
  if (rows.size > 0) tx.notify(topics.mentioned);
}
