import type { Command } from 'commander';
import { actionsOf, define, numeric } from './define.js';

const run = actionsOf(() => import('../reports.js'));

export function defineReports(program: Command): void {
  define(
    program,
    'reports [topic]',
    "print a topic's counts, or list the shuffler's and analyzer's topics",
    'waybill reports app/theme',
    'waybill reports app/theme --from 2030-01-01 --csv > theme.csv',
  )
    .option('--from <day>', 'the first UTC day, as 2030-01-31')
    .option('--to <day>', 'the last')
    .option('--privacy', 'print the privacy level of each release, in place of the counts')
    .option('--csv', 'print CSV')
    .action(run('show'));

  define(
    program,
    'report-key <role>',
    'print the public key of the shuffler or analyzer',
    'waybill report-key analyzer',
    'waybill report-key shuffler --rotate --overlap 14d',
  )
    .option('--rotate', 'make a new key first')
    .option('--overlap <duration>', 'how much longer the earlier keys work (default: 30d)', numeric)
    .action(run('key'));
}
