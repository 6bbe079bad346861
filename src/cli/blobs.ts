import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { BlobRecord, SharedBlob, TransferOptions } from '../index.js';
import { demand } from '../support/errors.js';
import { formatBytes } from '../support/limits.js';
import { exitCodes } from './exit-codes.js';
import { eraseBar, showTransfer } from './progress-bar.js';
import { interruptible } from './stop-signals.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { countOf, print, printList, toJson, warn } from './terminal.js';

/** Draws a bar for a transfer, and lets Ctrl-C end it tidily. */
function transfer<T>(run: (options: TransferOptions) => Promise<T>): Promise<T> {
  return interruptible('Interrupted', (signal) => run({ onProgress: showTransfer(), signal })).finally(eraseBar);
}

export async function put(path: string, flags: SharedFlags & { name?: string }): Promise<void> {
  const blob = await withWaybill(flags, {}, ({ blobs }) =>
    transfer((options) => blobs.put(path === '-' ? process.stdin : { path }, { name: flags.name, ...options })),
  );
  if (!flags.json && process.stderr.isTTY)
    warn(`Stored ${formatBytes(blob.size)}, ${formatBytes(blob.newBytes)} of it new.`);
  return print(flags.json ? toJson(blob) : blob.id);
}

export async function get(blob: string, path: string | undefined, flags: SharedFlags): Promise<void> {
  demand(
    path !== undefined || !process.stdout.isTTY,
    'A blob may upset a terminal. Give a file, or - to print it anyway',
  );
  await withWaybill(flags, { create: false }, ({ blobs }) =>
    transfer((options) =>
      path === undefined || path === '-'
        ? pipeline(blobs.stream(blob, options), process.stdout, { end: false })
        : blobs.saveTo(blob, path, options),
    ),
  );
  if (flags.json && path !== undefined && path !== '-') await print(toJson({ path, size: (await stat(path)).size }));
}

export function list(flags: SharedFlags): Promise<void> {
  const toRow = ({ id, size, createdAt, names }: BlobRecord) => [id, size, createdAt.toISOString(), names.join(' ')];
  return withWaybill(flags, briefly, ({ blobs }) =>
    printList(flags, blobs.list(), ['id', 'bytes', 'created', 'names'], toRow, 'No blobs.'),
  );
}

export function where(blob: string | undefined, flags: SharedFlags): Promise<void> {
  const toRow = ({ key, id, size, held, custody, signposts }: SharedBlob) => [
    ...[key, id, size, custody ? 'in custody' : held ? 'cached' : 'elsewhere'],
    signposts.map(({ node, role }) => `${node} (${role})`).join(' '),
  ];
  return withWaybill(flags, briefly, ({ links }) =>
    printList(
      flags,
      links.blobs(blob),
      ['key', 'id', 'bytes', 'here', 'signposts'],
      toRow,
      'No key refers to such a blob.',
    ),
  );
}

export async function remove(blob: string, flags: SharedFlags & { everyone?: boolean }): Promise<void> {
  const { everyone } = flags;
  if (!(await withWaybill(flags, briefly, ({ blobs }) => blobs.delete(blob, { everyone })))) {
    const remedy = everyone ? '' : ", or was put by another owner. --everyone removes other owners' references";
    throw new Error(`Nothing was deleted: the blob goes with the job or key that has it${remedy}.`);
  }
  return print(flags.json ? toJson({ deleted: blob }) : 'Deleted.');
}

export async function gc(flags: SharedFlags): Promise<void> {
  const result = await withWaybill(flags, briefly, ({ blobs }) => blobs.gc());
  return print(flags.json ? toJson(result) : `Freed ${formatBytes(result.freedBytes)}.`);
}

export async function verify(flags: SharedFlags): Promise<void> {
  const report = await withWaybill(flags, { create: false }, ({ blobs }) => blobs.verify());
  const { blobs, chunks, damaged } = report;
  if (damaged.length > 0) process.exitCode = exitCodes.failed;
  if (flags.json) return print(toJson(report));
  const verdict = damaged.length > 0 ? 'These are damaged. Put their content again to heal them:' : 'All are sound.';
  return print([`Checked ${countOf(blobs, 'blob')} in ${countOf(chunks, 'chunk')}. ${verdict}`, ...damaged].join('\n'));
}
