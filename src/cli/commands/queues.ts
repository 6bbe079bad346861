import { type Command, Option } from 'commander';
import { actionsOf, define, numeric } from './define.js';
import { withRunFlags } from './run-flags.js';

const fromAdd = actionsOf(() => import('../add.js'));
const fromWork = actionsOf(() => import('../work.js'));
const fromQueues = actionsOf(() => import('../queues.js'));

/** For a flag that may be repeated. */
const append = (item: string, items: string[] = []) => [...items, item];

export function defineAdd(program: Command): void {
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
    .option('--file <[name=]path>', 'attach a file; repeat it for more', append)
    .option('--after <id>', 'wait for this job; repeat it for more', append)
    .addOption(
      new Option('--on-input-failure <choice>', 'if one of those is dead or cancelled (default: fail)').choices([
        'fail',
        'continue',
      ]),
    );
  withRunFlags(add).action(fromAdd('add'));
}

export function defineWork(program: Command): void {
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
    .action(fromWork('work'));
}

export function defineControls(program: Command): void {
  define(
    program,
    'stats [queue]',
    'count jobs by queue and state',
    'waybill stats',
    'waybill stats emails --json',
  ).action(fromQueues('stats'));
  define(
    program,
    'configure <queue> <json>',
    "change a queue's settings; null resets one",
    `waybill configure emails '{"rateLimit":{"max":100,"per":"1m"},"globalConcurrency":8}'`,
  ).action(fromQueues('configure'));
  define(
    program,
    'events <queue>',
    "print each change of state of a queue's jobs, until Ctrl-C",
    'waybill events emails',
  ).action(fromQueues('events'));
  const switches = { pause: "stop every worker from starting a queue's jobs", resume: 'undo pause' };
  for (const action of ['pause', 'resume'] as const) {
    define(program, `${action} <queue>`, switches[action], `waybill ${action} emails`).action(
      fromQueues('setPaused', action),
    );
  }
}
