import { type Command, Option } from 'commander';
import { type Action, actionStates, jobStates } from '../../queue/states.js';
import { actionsOf, define, numeric } from './define.js';

const run = actionsOf(() => import('../jobs.js'));

const stateOption = (description: string, states: readonly string[]) =>
  new Option('--state <state>', description).choices(states);

export function defineJobs(program: Command): void {
  const jobs = define(program, 'jobs', 'list, show, retry, cancel or purge jobs', 'waybill jobs list emails');

  const id = '019b7e3c-52a1-7c4e-9d10-6f2b8a41c000';

  define(jobs, 'list <queue>', "list a queue's jobs", 'waybill jobs list emails --state dead')
    .addOption(stateOption('only jobs in this state', jobStates))
    .option('--limit <number>', 'the most to list (default: 100, or all with --json)', numeric)
    .action(run('list'));

  define(jobs, 'show <queue> <id>', 'show one job in full', `waybill jobs show emails ${id}`).action(run('show'));

  const actions: [Action, description: string, usualState: string][] = [
    ['retry', 'run dead or cancelled jobs again, or delayed ones now', 'dead'],
    ['cancel', 'end jobs that have not ended', 'waiting'],
    ['purge', 'delete jobs that are not running', 'done'],
  ];
  for (const [action, description, state] of actions) {
    const examples = [id, `--state ${state}`].map((which) => `waybill jobs ${action} emails ${which}`);
    define(jobs, `${action} <queue> [id]`, description, ...examples)
      .addOption(stateOption('every job in this state', actionStates[action]))
      .action(run('change', action));
  }
}
