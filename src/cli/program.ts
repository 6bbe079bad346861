import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { type Action, actionStates, jobStates } from '../queue/states.js';

// Each command's code is loaded only when it runs, which keeps `--help` quick.

/** Digits become a number. Anything else goes on as text, for the library to read or refuse. */
const numeric = (text: string) => (/^-?\d+$/.test(text) ? Number(text) : text);

const stateOption = (description: string, states: readonly string[]) =>
  new Option('--state <state>', description).choices(states);

/** An option that the environment can also give: --tls-ca as WAYBILL_TLS_CA. */
function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`WAYBILL_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

/** Adds a command that takes the shared options, and has examples in its help. */
function define(parent: Command, usage: string, description: string, ...examples: string[]): Command {
  return parent
    .command(usage)
    .description(description)
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

export function createProgram(): Command {
  const program = new Command('waybill')
    .description('Durable jobs, in a folder or on PostgreSQL.')
    .version(createRequire(import.meta.url)('../../package.json').version)
    .option('--url <url>', 'a folder, postgres://… or grpcs://… (default: $WAYBILL_URL, else ./waybill-data)')
    .addOption(setting('--schema <name>', 'the PostgreSQL schema (default: waybill)'))
    .addOption(setting('--token <token>', "for a server (default: a local server's admin token)"))
    .addOption(setting('--tls-ca <file>', "the authority that signed the other side's certificate"))
    .addOption(setting('--tls-cert <file>', "this side's certificate"))
    .addOption(setting('--tls-key <file>', 'its private key'))
    .option('--insecure', 'allow gRPC and HTTP beyond loopback without TLS')
    .option('--json', 'print JSON')
    .exitOverride();

  defineAdd(program);
  defineWork(program);
  defineQueueCommands(program);
  defineJobs(program.command('jobs').description('list, show, retry, cancel or purge jobs'));
  defineWorkers(program);
  defineServe(program);
  defineTokens(program.command('tokens').description('create, list, rotate or revoke tokens'));
  return program;
}

function defineAdd(program: Command): void {
  define(
    program,
    'add <queue> [json]',
    'add one job, or many from a file or standard input',
    `waybill add emails '{"to":"ops@example.com"}' --delay 10m`,
    'waybill add emails --from emails.jsonl',
    'find . -name "*.log" -print0 | waybill add compress -0',
  )
    .option('--from <file>', 'read JSON Lines or a JSON array; - is standard input')
    .addOption(new Option('--lines', 'each line of the input is plain text').conflicts('null'))
    .option('-0, --null', 'the input is plain text, separated by NUL')
    .option('--delay <duration>', "don't start for this long", numeric)
    .option('--run-at <time>', "don't start before this time, such as 2030-01-31T09:00:00Z", numeric)
    .option('--key <key>', 'the jobs of one key run one at a time, in the order added')
    .option('--priority <number>', 'a higher priority runs first', numeric)
    .option('--attempts <number>', 'how often to try, counting the first (default: 5)', numeric)
    .option('--backoff <duration>', 'the wait after the first failure (default: 5s)', numeric)
    .option('--timeout <duration>', 'how long one attempt may run', numeric)
    .action(async (queue, json, _, command) => (await import('./add.js')).add(queue, json, command.optsWithGlobals()));
}

function defineWork(program: Command): void {
  define(
    program,
    'work <queue> <command...>',
    'run a command for each job, with the payload on its standard input and in place of a {} argument',
    'waybill work compress --concurrency 4 --until-empty -- gzip -- {}',
    'waybill work emails -- python3 send.py',
  )
    .usage('<queue> [options] -- <command...>')
    .option('--concurrency <number>', 'how many jobs run at once (default: 1)', numeric)
    .option('--until-empty', 'stop once the queue has drained, and exit 1 if a job died')
    .option('--grace <duration>', 'how long running jobs get after Ctrl-C (default: 8s)', numeric)
    .action(async (queue, argv, _, command) =>
      (await import('./work.js')).work(queue, argv, command.optsWithGlobals()),
    );
}

function defineQueueCommands(program: Command): void {
  define(
    program,
    'stats [queue]',
    'count jobs by queue and state',
    'waybill stats',
    'waybill stats emails --json',
  ).action(async (queue, _, command) => (await import('./queues.js')).stats(queue, command.optsWithGlobals()));
  const switches = { pause: "stop every worker from starting a queue's jobs", resume: 'undo pause' };
  for (const action of ['pause', 'resume'] as const) {
    define(program, `${action} <queue>`, switches[action], `waybill ${action} emails`).action(
      async (queue, _, command) => (await import('./queues.js')).setPaused(action, queue, command.optsWithGlobals()),
    );
  }
}

function defineJobs(jobs: Command): void {
  const id = '019b7e3c-52a1-7c4e-9d10-6f2b8a41c000';

  define(jobs, 'list <queue>', "list a queue's jobs", 'waybill jobs list emails --state dead')
    .addOption(stateOption('only jobs in this state', jobStates))
    .option('--limit <number>', 'the most to list (default: 100, or all with --json)', numeric)
    .action(async (queue, _, command) => (await import('./jobs.js')).list(queue, command.optsWithGlobals()));

  define(jobs, 'show <queue> <id>', 'show one job in full', `waybill jobs show emails ${id}`).action(
    async (queue, jobId, _, command) => (await import('./jobs.js')).show(queue, jobId, command.optsWithGlobals()),
  );

  const actions: [Action, description: string, usualState: string][] = [
    ['retry', 'run dead or cancelled jobs again, or delayed ones now', 'dead'],
    ['cancel', 'end jobs that have not ended', 'waiting'],
    ['purge', 'delete jobs that are not running', 'done'],
  ];
  for (const [action, description, state] of actions) {
    const examples = [id, `--state ${state}`].map((which) => `waybill jobs ${action} emails ${which}`);
    define(jobs, `${action} <queue> [id]`, description, ...examples)
      .addOption(stateOption('every job in this state', actionStates[action]))
      .action(async (queue, jobId, _, command) =>
        (await import('./jobs.js')).change(action, queue, jobId, command.optsWithGlobals()),
      );
  }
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
