import type { Command } from 'commander';
import { define } from './define.js';

const load = () => import('./blobs.js');

export function defineBlobs(blobs: Command): void {
  define(
    blobs,
    'put <file>',
    'store a file, or - for standard input, and print its id',
    'waybill blobs put scan.tif --name scans/today',
    'pg_dump shop | waybill blobs put - --name dump',
  )
    .option('--name <name>', 'it then stands for this blob, until another is put under it')
    .action(async (file, _, command) => (await load()).put(file, command.optsWithGlobals()));

  define(
    blobs,
    'get <blob> [file]',
    'write a blob, by its id or name, to a file or to standard output',
    'waybill blobs get scans/today scan.tif',
    'waybill blobs get dump | psql shop',
  ).action(async (blob, file, _, command) => (await load()).get(blob, file, command.optsWithGlobals()));

  define(blobs, 'ls', 'list blobs', 'waybill blobs ls').action(async (_, command) =>
    (await load()).list(command.optsWithGlobals()),
  );

  define(
    blobs,
    'where [blob]',
    'list the blobs that keys refer to, with their custody and signposts',
    'waybill blobs where',
  ).action(async (blob, _, command) => (await load()).where(blob, command.optsWithGlobals()));

  define(blobs, 'rm <blob>', 'delete a blob that was put', 'waybill blobs rm dump')
    .option('--everyone', 'whoever put it')
    .action(async (blob, _, command) => (await load()).remove(blob, command.optsWithGlobals()));

  define(blobs, 'gc', 'return the space of deleted blobs now', 'waybill blobs gc').action(async (_, command) =>
    (await load()).gc(command.optsWithGlobals()),
  );

  define(blobs, 'verify', 'check every blob, and exit 1 if any is damaged', 'waybill blobs verify').action(
    async (_, command) => (await load()).verify(command.optsWithGlobals()),
  );
}
