import type { Command } from 'commander';
import type { Duration, RunOptions } from '../../index.js';
import { numeric } from './define.js';

/** The flags that `add` and `schedules set` share. */
export interface RunFlags extends Omit<RunOptions, 'backoff'> {
  backoff?: Duration;
  startBy?: Duration;
}

export function withRunFlags(command: Command): Command {
  return command
    .option('--key <key>', 'the jobs of one key run one at a time, in the order added')
    .option('--priority <number>', 'a higher priority runs first', numeric)
    .option('--attempts <number>', 'how often to try, counting the first (default: 5)', numeric)
    .option('--backoff <duration>', 'the wait after the first failure (default: 5s)', numeric)
    .option('--timeout <duration>', 'how long one attempt may run', numeric)
    .option('--start-by <duration>', 'a job that has not started within this long is dead', numeric);
}

export function toRunOptions({ priority, attempts, timeout, key, startBy, backoff }: RunFlags) {
  return { priority, attempts, timeout, key, startBy, backoff: backoff === undefined ? backoff : { delay: backoff } };
}
