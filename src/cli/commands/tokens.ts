import type { Command } from 'commander';
import { actionsOf, define } from './define.js';

const run = actionsOf(() => import('../tokens.js'));

export function defineTokens(program: Command): void {
  const tokens = define(program, 'tokens', 'create, list, rotate or revoke tokens', 'waybill tokens list');

  const create = define(
    tokens,
    'create <name>',
    'make a token, and print it',
    "waybill tokens create shop-7 --add scans --work 'commands/*'",
  )
    .option('--admin', 'may do everything')
    .action(run('create'));
  const rights = {
    add: 'add jobs to, and see its own jobs in, these queues',
    work: 'work these queues',
    inspect: 'see all of these queues',
    manage: 'configure, pause, retry, cancel and purge these queues',
    join: 'be a worker of these pools',
    assign: 'assign, look up and group the keys of these pools',
    elect: 'stand in these elections',
    permit: 'issue, read and redeem permits under these names',
    checksum: 'set and get checksums of these families',
    read: 'read these keys, and get them over a link',
    write: 'write these keys, and send them over a link',
    report: 'submit reports of these topics',
    release: 'deliver releases of these topics, as a shuffler does',
    analyze: 'read the counts and reports of these topics',
  };
  for (const [action, right] of Object.entries(rights)) create.option(`--${action} <names...>`, `may ${right}`);

  define(tokens, 'list', 'list tokens', 'waybill tokens list').action(run('list'));
  const changes = { rotate: 'give a token a new secret, and print it', revoke: 'end a token' };
  for (const action of ['rotate', 'revoke'] as const) {
    define(tokens, `${action} <name>`, changes[action], `waybill tokens ${action} shop-7`).action(run(action));
  }
}
