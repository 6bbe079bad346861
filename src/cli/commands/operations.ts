import type { Command } from 'commander';
import { actionsOf, define } from './define.js';

const fromBackupAndCopy = actionsOf(() => import('../backup-and-copy.js'));
const fromDoctor = actionsOf(() => import('../doctor.js'));

export function defineOperations(program: Command): void {
  define(
    program,
    'backup <folder>',
    'copy a running node, with its files, into a new data folder',
    'waybill backup /backups/monday',
    'waybill backup /backups/monday --url postgres://db/shop --blobs s3://shop/waybill',
  )
    .option('--reports', 'also the reports that wait in the shuffler')
    .action(fromBackupAndCopy('backup'));

  define(
    program,
    'copy <from> <to>',
    'copy a stopped node to an empty folder or PostgreSQL schema, and compare the two',
    'waybill copy ./waybill-data postgres://db/shop --blobs s3://shop/waybill',
    'waybill copy postgres://db/shop ./waybill-data --blobs s3://shop/waybill',
  )
    .option('--from-schema <name>', "the source's, when --schema is the target's")
    .option('--from-blobs <place>', "the source's, when --blobs is the target's")
    .action(fromBackupAndCopy('copy'));

  define(
    program,
    'doctor',
    'check settings, clock, disk, integrity, links and blobs, and exit 1 on a problem',
    'waybill doctor',
    'waybill doctor --quick --json',
  )
    .option('--quick', "don't read every row and blob")
    .action(fromDoctor('doctor'));
}
