import { type Command, Option } from 'commander';
import { missedChoices } from '../../queue/states.js';
import { actionsOf, define, numeric } from './define.js';
import { withRunFlags } from './run-flags.js';

const run = actionsOf(() => import('../schedules.js'));

export function defineSchedules(program: Command): void {
  const schedules = define(program, 'schedules', 'set, list or remove schedules', 'waybill schedules list reports');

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
  withRunFlags(set).action(run('set'));

  define(schedules, 'list <queue>', "list a queue's schedules", 'waybill schedules list reports').action(run('list'));
  define(schedules, 'rm <queue> <name>', 'remove a schedule', 'waybill schedules rm reports nightly').action(
    run('remove'),
  );
}
