import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Caller } from '../../support/service.js';
import { unknownBlobError } from '../errors.js';
import type { FileMessage } from '../messages.js';
import { statement } from '../tables.js';
import { readableBlobs } from './access.js';
import { addRefs, type FoundBlob, holdBlobs } from './refs.js';

// How other parts give their records files. `dropHolders` lets them go again.

export interface Attachment {
  /** Names the record, behind a prefix of its part's. */
  holder: string;
  audiences: string[];
  files: FileMessage[];
}

const selectFiles = statement((db, $: Params<{ holders: string[] }>, dialect) => {
  const ofBlob = (column: 'id' | 'size') =>
    db.selectFrom('blobs').select(column).where(sql<boolean>`seq = blob_refs.blob`).as(column);
  return db
    .selectFrom('blobRefs')
    .select(['holder', 'name', ofBlob('id'), ofBlob('size')])
    .distinct()
    .where(dialect.among('holder', $.holders))
    .$castTo<FileMessage & { holder: string }>();
});

/** Those of the files' blobs that the caller may read, by id. They are held until this transaction ends. */
export async function findFiles(
  tx: Transaction,
  caller: Caller,
  files: { id: string }[],
): Promise<Map<string, FoundBlob>> {
  const blobs = await holdBlobs(tx, [...new Set(files.map(({ id }) => id))]);
  const readable = await readableBlobs(
    tx,
    caller,
    [...blobs.values()].map(({ seq }) => seq),
  );
  return new Map([...blobs].filter(([, { seq }]) => readable.has(seq)));
}

/** Refuses a blob that the caller may not read as unknown, so that no content can be claimed by its hash. */
export async function requireFiles(
  tx: Transaction,
  caller: Caller,
  files: FileMessage[],
): Promise<Map<string, FoundBlob>> {
  const blobs = await findFiles(tx, caller, files);
  const unknown = files.find(({ id }) => !blobs.has(id));
  if (unknown) throw unknownBlobError(unknown.id);
  return blobs;
}

/** Keeps the files for as long as their holders. */
export async function attachFiles(tx: Transaction, caller: Caller, attachments: Attachment[]): Promise<void> {
  const blobs = await requireFiles(
    tx,
    caller,
    attachments.flatMap(({ files }) => files),
  );
  const refs = attachments.flatMap(({ holder, audiences, files }) =>
    files.flatMap(({ name, id }) =>
      audiences.map((audience) => ({
        holder,
        name,
        audience,
        blob: (blobs.get(id) as FoundBlob).seq,
        expiresAt: null,
      })),
    ),
  );
  addRefs(tx, refs);
}

export async function loadFiles(tx: Transaction, holders: string[]): Promise<(FileMessage & { holder: string })[]> {
  return holders.length > 0 ? tx.all(selectFiles, { holders }) : [];
}

/** About what files add to a message. */
export function weightOfFiles(files: { items: FileMessage[] } | undefined): number {
  return files?.items.reduce((sum, { name, id }) => sum + name.length + id.length, 0) ?? 0;
}
