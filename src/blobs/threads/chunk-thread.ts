import { getPriority, setPriority } from 'node:os';
import { MessageChannel, type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { movablesOf } from '../../support/movables.js';
import { obeyQuitLine } from '../../support/quit.js';
import { type Tasks, tasks } from './tasks.js';

obeyQuitLine(workerData);

// Jobs come first. Only on Linux does a thread have a priority of its own.
if (process.platform === 'linux') setPriority(Math.min(getPriority() + 5, 19));

const port = parentPort as MessagePort;

/** What moves to a closed port is freed at once. This thread makes too little garbage for it to be collected soon. */
const drain = new MessageChannel().port1;
drain.close();

port.on('message', ([name, input]: [keyof Tasks, object]) => {
  const output = tasks[name](input as never);
  port.postMessage(output);
  drain.postMessage(undefined, movablesOf(input));
});
