import type { Command } from 'commander';
import { actionsOf, define, numeric } from './define.js';

const run = actionsOf(() => import('../state.js'));

export function defineState(program: Command): void {
  const state = define(program, 'state', 'get, put, list, watch or delete keys', 'waybill state ls');

  define(state, 'get <key>', "print a key's value as JSON", 'waybill state get config/theme').action(run('get'));

  define(state, 'put <key> <json>', 'set a key', `waybill state put site/7/status '{"open":true}' --ttl 10m`)
    .option('--ttl <duration>', 'delete it after this long', numeric)
    .option('--text', 'the value is plain text')
    .action(run('put'));

  define(state, 'ls [expression]', 'list keys and their values', "waybill state ls 'site/*/status'").action(
    run('list'),
  );

  define(state, 'watch [expression]', 'print the values, and then each change', "waybill state watch 'site/**'").action(
    run('watch'),
  );

  define(state, 'rm <key>', 'delete a key', 'waybill state rm config/theme', "waybill state rm --matching 'site/7/**'")
    .option('--matching', 'the key is an expression: delete all that match')
    .action(run('remove'));
}
