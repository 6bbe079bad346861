import { sql } from 'kysely';
import { releaseLoans } from '../../blobs/rules/keeping.js';
import { holdBlobs } from '../../blobs/rules/refs.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { holdMentioned, mentionsOfKeys, nameOf, saveMentions } from '../../state/rules/mentions.js';
import { changeNode } from '../../state/rules/node.js';
import { readSignposts, type Signpost, withSignposts } from '../../state/signposts.js';
import { isInCustody, isUnheld, type MentionRow, statement } from '../../state/tables.js';
import { batchLimits } from '../../support/limits.js';
import type { Caller } from '../../support/service.js';
import type { Copy } from '../messages.js';

type Place = Pick<MentionRow, 'key' | 'blob'>;

/** Where a reading of mentions has got to. */
export type Cursor = Pick<MentionRow, 'seq' | 'blob'>;

const selectAfter = (kind: typeof isUnheld) =>
  statement((db, $: Params<Cursor>) =>
    db
      .selectFrom('mentions')
      .selectAll()
      .where(kind)
      .where(sql<boolean>`(seq, blob) > (${$.seq}, ${$.blob})`)
      .orderBy('seq')
      .orderBy('blob')
      .limit(sql.lit(batchLimits.items)),
  );
const selectPage = { unheld: selectAfter(isUnheld), inCustody: selectAfter(isInCustody) };

const selectOfBlob = statement((db, $: Params<{ blob: string }>) =>
  db.selectFrom('mentions').selectAll().where('blob', '=', $.blob),
);

const selectByKey = statement((db, $: Params<Place>) =>
  db
    .selectFrom('mentions')
    .selectAll()
    .where(sql<boolean>`(key, blob) > (${$.key}, ${$.blob})`)
    .orderBy('key')
    .orderBy('blob')
    .limit(sql.lit(batchLimits.items)),
);

export function pageOfMentions(tx: Transaction, kind: keyof typeof selectPage, after: Cursor): Promise<MentionRow[]> {
  return tx.all(selectPage[kind], after);
}

export function mentionsAfter(tx: Transaction, after: Place): Promise<MentionRow[]> {
  return tx.all(selectByKey, after);
}

export function mentionsOfBlob(tx: Transaction, blob: string): Promise<MentionRow[]> {
  return tx.all(selectOfBlob, { blob });
}

export async function findMention(tx: Transaction, place: Place): Promise<MentionRow | undefined> {
  return (await mentionsOfKeys(tx, [place.key])).get(nameOf(place));
}

/** Stores and gives what `change` makes of those of these mentions that exist. It may give undefined for no change. */
function changeMentions<Given extends Place>(
  tx: Transaction,
  places: Given[],
  change: (row: MentionRow, given: Given) => MentionRow | undefined,
) {
  return changeNode(tx, async () => {
    const keys = places.map(({ key }) => key);
    const rows = await mentionsOfKeys(tx, keys);
    const distinct = new Map(places.map((place) => [nameOf(place), place]));
    const changed = [...distinct].flatMap(([name, place]) => {
      const row = rows.get(name);
      return (row && change(row, place)) ?? [];
    });
    saveMentions(tx, changed);
    return changed;
  });
}

/** Gives a key the blob that has been fetched for it. Its `supplier` may read it again, whatever its token says. */
export async function noteFetched(tx: Transaction, place: Place, supplier: Caller, loan: string, custody: boolean) {
  const blob = (await holdBlobs(tx, [place.blob])).get(place.blob);
  const [mention] = await changeMentions(
    tx,
    [place],
    (row) => blob && { ...row, held: 1, custody: Number(custody || row.custody) },
  );
  if (mention && blob) holdMentioned(tx, place.key, blob, supplier.reach ? [supplier.name] : []);
  await releaseLoans(tx, supplier, [loan]);
  return mention;
}

/** Gives those of a peer's copies that this node holds too, of the very same entry. With `pledge` it takes custody of them. */
export function confirmCopies(tx: Transaction, copies: Copy[], pledge: boolean): Promise<Copy[]> {
  return changeMentions(tx, copies, (row, { stamp }) =>
    row.held && row.stamp === stamp ? { ...row, custody: Number(pledge || row.custody) } : undefined,
  );
}

/** Notes that a peer has copies. `relieves` says for which keys its word ends this node's custody. */
export function noteCopies(
  tx: Transaction,
  copies: Copy[],
  peer: Omit<Signpost, 'at'>,
  relieves: (key: string) => boolean,
) {
  return changeMentions(tx, copies, (row, { stamp }) => ({
    ...row,
    custody: row.stamp === stamp && relieves(row.key) ? 0 : row.custody,
    signposts: withSignposts(row.signposts, [{ node: peer.node, role: peer.role, at: tx.now }]),
  }));
}

/** Notes that a peer lacks a blob, and who it says has it. */
export function noteMiss(tx: Transaction, place: Place, peer: string, signposts: Signpost[]) {
  const heard = signposts.map((signpost) => ({ ...signpost, at: Math.min(signpost.at, tx.now) }));
  return changeMentions(tx, [place], (row) => ({ ...row, signposts: withSignposts(row.signposts, heard, peer) }));
}

/** Clears a page of mentions of a node that is gone. Its copy may have been the only other, so custody comes back. */
export async function forgetSignposts(
  tx: Transaction,
  node: string,
  after: Place = { key: '', blob: '' },
): Promise<Place | undefined> {
  const page = await mentionsAfter(tx, after);
  const pointing = page.filter(({ signposts }) => readSignposts(signposts).some((signpost) => signpost.node === node));
  await changeMentions(tx, pointing, (row) => ({
    ...row,
    custody: row.held,
    signposts: withSignposts(row.signposts, [], node),
  }));
  return page.at(-1);
}
