import type { Command } from 'commander';
import { actionsOf, define, setting } from './define.js';

const run = actionsOf(() => import('../serve.js'));

export function defineServe(program: Command): void {
  define(program, 'serve', 'serve gRPC and HTTP', 'waybill serve', 'waybill serve --config waybill.yaml')
    .addOption(setting('--config <file>', 'a YAML or JSON file of settings'))
    .addOption(setting('--grpc <address>', 'host:port, or off (default: 127.0.0.1:7420)'))
    .addOption(setting('--http <address>', 'host:port, or off (default: 127.0.0.1:7421)'))
    .addOption(setting('--token-file <file>', 'where the admin token is kept'))
    .addOption(setting('--log-level <level>', 'debug, info, warn, error or silent (default: info)'))
    .action(run('serve'));
}
