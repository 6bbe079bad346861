import type { Command } from 'commander';
import { actionsOf, define } from './define.js';

const run = actionsOf(() => import('../blobs.js'));

export function defineBlobs(program: Command): void {
  const blobs = define(program, 'blobs', 'put, get, list, delete or check files', 'waybill blobs ls');

  define(
    blobs,
    'put <file>',
    'store a file, or - for standard input, and print its id',
    'waybill blobs put scan.tif --name scans/today',
    'pg_dump shop | waybill blobs put - --name dump',
  )
    .option('--name <name>', 'it then stands for this blob, until another is put under it')
    .action(run('put'));

  define(
    blobs,
    'get <blob> [file]',
    'write a blob, by its id or name, to a file or to standard output',
    'waybill blobs get scans/today scan.tif',
    'waybill blobs get dump | psql shop',
  ).action(run('get'));

  define(blobs, 'ls', 'list blobs', 'waybill blobs ls').action(run('list'));

  define(
    blobs,
    'where [blob]',
    'list the blobs that keys refer to, with their custody and signposts',
    'waybill blobs where',
  ).action(run('where'));

  define(blobs, 'rm <blob>', 'delete a blob that was put', 'waybill blobs rm dump')
    .option('--everyone', 'whoever put it')
    .action(run('remove'));

  define(blobs, 'gc', 'return the space of deleted blobs now', 'waybill blobs gc').action(run('gc'));

  define(blobs, 'verify', 'check every blob, and exit 1 if any is damaged', 'waybill blobs verify').action(
    run('verify'),
  );
}
