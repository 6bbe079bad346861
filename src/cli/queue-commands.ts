import { type Command, Option } from 'commander';
import { type Action, actionStates, jobStates, missedChoices } from '../queue/states.js';
import { define, numeric } from './define.js';

const stateOption = (description: string, states: readonly string[]) =>
  new Option('--state <state>', description).choices(states);

export function defineQueueCommands(program: Command): void {
  defineAdd(program);
  defineWork(program);
  defineControls(program);
  defineJobs(define(program, 'jobs', 'list, show, retry, cancel or purge jobs', 'waybill jobs list emails'));
  defineSchedules(define(program, 'schedules', 'set, list or remove schedules', 'waybill schedules list reports'));
}

/** The options that run-flags.ts reads. */
function withRunFlags(command: Command): Command {
  return command
    .option('--key <key>', 'the jobs of one key run one at a time, in the order added')
    .option('--priority <number>', 'a higher priority runs first', numeric)
    .option('--attempts <number>', 'how often to try, counting the first (default: 5)', numeric)
    .option('--backoff <duration>', 'the wait after the first failure (default: 5s)', numeric)
    .option('--timeout <duration>', 'how long one attempt may run', numeric)
    .option('--start-by <duration>', 'a job that has not started within this long is dead', numeric);
}

function defineAdd(program: Command): void {
  const add = define(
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
    .option('--dedupe [id]', 'skip a job whose payload, or this id, has been added with --dedupe before')
    .option('--dedupe-for <duration>', 'for how long after that job has ended (default: forever)', numeric)
    .option('--debounce <id>', 'replace the last job with this id, unless it has started; needs --delay')
    .option('--file <[name=]path>', 'attach a file; repeat it for more', (file, files: string[] = []) => [
      ...files,
      file,
    ])
    .option('--after <id>', 'wait for this job; repeat it for more', (id, ids: string[] = []) => [...ids, id])
    .addOption(
      new Option('--on-input-failure <choice>', 'if one of those is dead or cancelled (default: fail)').choices([
        'fail',
        'continue',
      ]),
    );
  withRunFlags(add).action(async (queue, json, _, command) =>
    (await import('./add.js')).add(queue, json, command.optsWithGlobals()),
  );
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
    .option('--attach', 'attach the files that the command leaves in $WAYBILL_ATTACH')
    .option('--grace <duration>', 'how long running jobs get after Ctrl-C (default: 8s)', numeric)
    .action(async (queue, argv, _, command) =>
      (await import('./work.js')).work(queue, argv, command.optsWithGlobals()),
    );
}

function defineControls(program: Command): void {
  define(
    program,
    'stats [queue]',
    'count jobs by queue and state',
    'waybill stats',
    'waybill stats emails --json',
  ).action(async (queue, _, command) => (await import('./queues.js')).stats(queue, command.optsWithGlobals()));
  define(
    program,
    'configure <queue> <json>',
    "change a queue's settings; null resets one",
    `waybill configure emails '{"rateLimit":{"max":100,"per":"1m"},"globalConcurrency":8}'`,
  ).action(async (queue, json, _, command) =>
    (await import('./queues.js')).configure(queue, json, command.optsWithGlobals()),
  );
  define(
    program,
    'events <queue>',
    "print each change of state of a queue's jobs, until Ctrl-C",
    'waybill events emails',
  ).action(async (queue, _, command) => (await import('./queues.js')).events(queue, command.optsWithGlobals()));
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

function defineSchedules(schedules: Command): void {
  const load = () => import('./schedules.js');
  const set = define(
    schedules,
    'set <queue> <name> [json]',
    'add a job at each tick, while any Waybill is open',
    "waybill schedules set reports nightly --cron '30 2 * * *' --timezone Europe/Berlin",
    `waybill schedules set polls feed '{"feed":7}' --every 10m --no-overlap`,
  )
    .option('--cron <expression>', 'five fields, or six with seconds first')
    .option('--timezone <name>', 'an IANA name, for --cron (default: UTC)')
    .option('--every <duration>', 'an interval, in place of --cron', numeric)
    .addOption(
      new Option('--missed <choice>', 'for ticks that passed while nothing ran (default: once)').choices(missedChoices),
    )
    .option('--no-overlap', "skip a tick while the last one's job has not ended")
    .option('--jitter <duration>', 'delay each job by a random time up to this', numeric);
  withRunFlags(set).action(async (queue, name, json, _, command) =>
    (await load()).set(queue, name, json, command.optsWithGlobals()),
  );

  define(schedules, 'list <queue>', "list a queue's schedules", 'waybill schedules list reports').action(
    async (queue, _, command) => (await load()).list(queue, command.optsWithGlobals()),
  );
  define(schedules, 'rm <queue> <name>', 'remove a schedule', 'waybill schedules rm reports nightly').action(
    async (queue, name, _, command) => (await load()).remove(queue, name, command.optsWithGlobals()),
  );
}
