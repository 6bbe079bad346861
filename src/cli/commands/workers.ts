import type { Command } from 'commander';
import { actionsOf, define } from './define.js';

const run = actionsOf(() => import('../workers.js'));

export function defineWorkers(program: Command): void {
  define(program, 'workers', 'list the workers that own keys', 'waybill workers', 'waybill workers --pool models')
    .option('--pool <name>', 'a pool other than the usual one')
    .action(run('list'));
}
