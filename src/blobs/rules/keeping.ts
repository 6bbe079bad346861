import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped } from '../../support/scope.js';
import { application, type Caller, deniedError } from '../../support/service.js';
import { unknownBlobError } from '../errors.js';
import type { DeleteBlobRequest, Keeping } from '../messages.js';
import { isHash } from '../names.js';
import { bulk, statement } from '../tables.js';
import { audiences, readableBlobs } from './access.js';
import { addRefs, dropHolders, dropRef, dropRefsWhere, type FoundBlob, holdBlobs, type Ref } from './refs.js';

// The references and names that callers hold for themselves.

/** How long a loan lasts, and so how long an interrupted put can be resumed. */
const loanMs = 86_400_000;

/** The application and the admin tokens are one owner, so that what one puts another can name and delete. */
const ownerOf = ({ name, reach }: Caller) => (reach ? name : application.name);

export const keeperOf = (owner: string) => scoped('kept', owner);
const borrowerOf = ({ name }: Caller, loan: string) => scoped('loan', scoped(name, loan));

const upsertNames = bulk({ id: 'text', blob: 'integer' }, (db, input) =>
  db
    .insertInto('blobNames')
    .columns(['id', 'blob'])
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ blob: sql`excluded.blob` })),
);

const deleteNames = statement((db, $: Params<{ blob: number; prefix: string }>) =>
  db
    .deleteFrom('blobNames')
    .where('blob', '=', $.blob)
    .where(sql<boolean>`substr(id, 1, length(${$.prefix})) = ${$.prefix}`),
);

const selectById = statement((db, $: Params<{ id: string }>) =>
  db.selectFrom('blobs').select(['seq', 'id', 'size', 'accessedAt']).where('id', '=', $.id),
);

const selectByName = statement((db, $: Params<{ id: string }>) =>
  db
    .selectFrom('blobs')
    .select(['seq', 'id', 'size', 'accessedAt'])
    .where('seq', '=', db.selectFrom('blobNames').select('blob').where('id', '=', $.id)),
);

const dropEveryKeeper = dropRefsWhere(
  ($: Params<{ blob: number }>) => sql`blob = ${$.blob} and substr(holder, 1, 5) = ${keeperOf('')}`,
);

export function lend(tx: Transaction, caller: Caller, loan: string, { seq, id }: Omit<FoundBlob, 'size'>): Ref {
  const audience = audiences.caller(caller.name);
  return { holder: borrowerOf(caller, loan), name: id, audience, blob: seq, expiresAt: tx.now + loanMs };
}

export async function releaseLoans(tx: Transaction, caller: Caller, loans: string[]): Promise<void> {
  if (loans.length > 0) await dropHolders(tx, { holders: loans.map((loan) => borrowerOf(caller, loan)) });
}

/** The blobs' rows must be held. Of two with one name, the later gets it. */
export function keepBlobs(tx: Transaction, caller: Caller, kept: [FoundBlob, Keeping | undefined][]): void {
  const refs = new Map<string, Ref>();
  const names = new Map<string, number>();
  const own = { holder: keeperOf(ownerOf(caller)), audience: audiences.caller(ownerOf(caller)), expiresAt: null };
  for (const [blob, { name, loan } = {}] of kept) {
    const ref = loan === undefined ? { ...own, name: blob.id, blob: blob.seq } : lend(tx, caller, loan, blob);
    refs.set(ref.holder + blob.id, ref);
    if (name !== undefined) names.set(scoped(ownerOf(caller), name), blob.seq);
  }
  addRefs(tx, [...refs.values()]);
  if (names.size > 0) tx.run(upsertNames, { rows: [...names].map(([id, blob]) => ({ id, blob })) });
}

/** By its id, or by one of the caller's names. */
export async function findBlob(tx: Transaction, caller: Caller, idOrName: string) {
  const blob = isHash(idOrName)
    ? await tx.first(selectById, { id: idOrName })
    : await tx.first(selectByName, { id: scoped(ownerOf(caller), idOrName) });
  const readable = blob && (await readableBlobs(tx, caller, [blob.seq])).size > 0;
  return readable ? (blob as typeof blob & FoundBlob) : undefined;
}

export async function requireBlob(tx: Transaction, caller: Caller, idOrName: string) {
  const blob = await findBlob(tx, caller, idOrName);
  if (!blob) throw unknownBlobError(idOrName);
  return blob;
}

export async function keepBlob(tx: Transaction, caller: Caller, idOrName: string, keeping: Keeping | undefined) {
  const { id } = await requireBlob(tx, caller, idOrName);
  const blob = (await holdBlobs(tx, [id])).get(id);
  if (!blob) throw unknownBlobError(idOrName);
  keepBlobs(tx, caller, [[blob, keeping]]);
  return blob;
}

/** False if the caller can read the blob, but didn't keep it. */
export async function deleteBlob(tx: Transaction, caller: Caller, { blob: idOrName, everyone }: DeleteBlobRequest) {
  if (everyone && caller.reach) throw deniedError(caller.name, 'admin');
  const { seq: blob, id } = await requireBlob(tx, caller, idOrName);
  const dropped = await (everyone
    ? dropEveryKeeper(tx, { blob })
    : dropRef(tx, { holder: keeperOf(ownerOf(caller)), name: id }));
  tx.run(deleteNames, { blob, prefix: everyone ? '' : scoped(ownerOf(caller), '') });
  return dropped > 0;
}
