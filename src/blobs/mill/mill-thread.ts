import { type MessagePort, parentPort } from 'node:worker_threads';
import { movablesOf } from './movables.js';
import { type Tasks, tasks } from './tasks.js';

const port = parentPort as MessagePort;

port.on('message', ([name, input]: [keyof Tasks, never]) => {
  const output = tasks[name](input);
  port.postMessage(output, movablesOf(output));
});
