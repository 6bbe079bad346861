import { createRequire } from 'node:module';
import { Command } from 'commander';
import { defineBlobs } from './blob-commands.js';
import { define, setting, withExamples } from './define.js';
import { defineOperations } from './operation-commands.js';
import { defineQueueCommands } from './queue-commands.js';
import { defineReports } from './report-commands.js';
import { defineLinks, defineState } from './state-commands.js';

// Each command's code is loaded only when it runs, which keeps `--help` quick.

export function createProgram(): Command {
  const program = new Command('waybill')
    .description('Durable jobs, files and shared state, in a folder or on PostgreSQL.')
    .version(createRequire(import.meta.url)('../../package.json').version)
    .option('--url <url>', 'a folder, postgres://… or grpcs://… (default: $WAYBILL_URL, else ./waybill-data)')
    .addOption(setting('--schema <name>', 'the PostgreSQL schema (default: waybill)'))
    .addOption(setting('--blobs <place>', 's3://bucket/prefix or a shared folder, for files (default: in the folder)'))
    .addOption(setting('--token <token>', "for a server (default: a local server's admin token)"))
    .addOption(setting('--tls-ca <file>', "the authority that signed the other side's certificate"))
    .addOption(setting('--tls-cert <file>', "this side's certificate"))
    .addOption(setting('--tls-key <file>', 'its private key'))
    .option('--insecure', 'allow gRPC and HTTP beyond loopback without TLS')
    .option('--json', 'print JSON')
    .exitOverride();

  defineQueueCommands(program);
  defineBlobs(define(program, 'blobs', 'put, get, list, delete or check files', 'waybill blobs ls'));
  defineState(define(program, 'state', 'get, put, list, watch or delete keys', 'waybill state ls'));
  defineLinks(program);
  defineReports(program);
  defineWorkers(program);
  defineServe(program);
  defineTokens(define(program, 'tokens', 'create, list, rotate or revoke tokens', 'waybill tokens list'));
  defineOperations(program);
  return withExamples(program, `waybill add emails '{"to":"ops@example.com"}'`, 'waybill stats', 'waybill help doctor');
}

function defineWorkers(program: Command): void {
  define(program, 'workers', 'list the workers that own keys', 'waybill workers', 'waybill workers --pool models')
    .option('--pool <name>', 'a pool other than the usual one')
    .action(async (_, command) => (await import('./workers.js')).list(command.optsWithGlobals()));
}

function defineServe(program: Command): void {
  define(program, 'serve', 'serve gRPC and HTTP', 'waybill serve', 'waybill serve --config waybill.yaml')
    .addOption(setting('--config <file>', 'a YAML or JSON file of settings'))
    .addOption(setting('--grpc <address>', 'host:port, or off (default: 127.0.0.1:7420)'))
    .addOption(setting('--http <address>', 'host:port, or off (default: 127.0.0.1:7421)'))
    .addOption(setting('--token-file <file>', 'where the admin token is kept'))
    .addOption(setting('--log-level <level>', 'debug, info, warn, error or silent (default: info)'))
    .action(async (_, command) => (await import('./serve.js')).serve(command.optsWithGlobals()));
}

function defineTokens(tokens: Command): void {
  const load = () => import('./tokens.js');
  const create = define(
    tokens,
    'create <name>',
    'make a token, and print it',
    "waybill tokens create shop-7 --add scans --work 'commands/*'",
  )
    .option('--admin', 'may do everything')
    .action(async (name, _, command) => (await load()).create(name, command.optsWithGlobals()));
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

  define(tokens, 'list', 'list tokens', 'waybill tokens list').action(async (_, command) =>
    (await load()).list(command.optsWithGlobals()),
  );
  const changes = { rotate: 'give a token a new secret, and print it', revoke: 'end a token' };
  for (const action of ['rotate', 'revoke'] as const) {
    define(tokens, `${action} <name>`, changes[action], `waybill tokens ${action} shop-7`).action(
      async (name, _, command) => (await load())[action](name, command.optsWithGlobals()),
    );
  }
}
