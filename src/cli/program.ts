import { createRequire } from 'node:module';
import { Command } from 'commander';
import { defineBlobs } from './commands/blobs.js';
import { setting, withExamples } from './commands/define.js';
import { defineJobs } from './commands/jobs.js';
import { defineLinks } from './commands/links.js';
import { defineOperations } from './commands/operations.js';
import { defineAdd, defineControls, defineWork } from './commands/queues.js';
import { defineReports } from './commands/reports.js';
import { defineSchedules } from './commands/schedules.js';
import { defineServe } from './commands/serve.js';
import { defineState } from './commands/state.js';
import { defineTokens } from './commands/tokens.js';
import { defineWorkers } from './commands/workers.js';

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

  defineAdd(program);
  defineWork(program);
  defineControls(program);
  defineJobs(program);
  defineSchedules(program);
  defineBlobs(program);
  defineState(program);
  defineLinks(program);
  defineReports(program);
  defineWorkers(program);
  defineServe(program);
  defineTokens(program);
  defineOperations(program);
  return withExamples(program, `waybill add emails '{"to":"ops@example.com"}'`, 'waybill stats', 'waybill help doctor');
}
