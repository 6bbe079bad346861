import { Worker } from 'node:worker_threads';
import { closedError, demand, type ErrorCode, messageOf, type Report, WaybillError } from '../support/errors.js';
import { Channel } from './channel.js';
import type { BackendConfig } from './config.js';
import { createQuitLine } from './quit.js';
import type { Backend } from './services.js';

const bundleRemedy = 'In a bundle, leave waybill external or pass { thread: false }';

/** Opens a backend on a thread of its own. engine-thread.ts is the other end. */
export async function openOnThread(config: BackendConfig, report: Report): Promise<Backend> {
  // A CommonJS bundle has no URL to find the thread's code by.
  demand(import.meta.url !== undefined, bundleRemedy);
  const { line, quit, quitWithProcess } = createQuitLine();
  // The application's flags, such as --input-type or a loader, are not meant for this thread.
  const thread = new Worker(new URL('./engine-thread.js', import.meta.url), {
    execArgv: [],
    name: 'waybill',
    // Half the default. Its garbage is short-lived, and the rest would only be resident memory.
    resourceLimits: { maxYoungGenerationSizeMb: 24 },
    workerData: line,
    transferList: [line.port],
  });
  quitWithProcess(thread);
  const exited = new Promise((resolve) => thread.once('exit', resolve));
  const stop = () => {
    thread.ref();
    quit();
    return exited;
  };

  const channel = new Channel(thread, 'application', () => (trouble) => {
    const { code, message } = trouble as { code: ErrorCode; message: string };
    report(new WaybillError(code, message));
  });

  let opened = false;
  thread.on('error', (cause) => {
    const remedy = opened ? 'Restart the process' : bundleRemedy;
    const error = new WaybillError('INTERNAL', `Waybill's thread failed: ${messageOf(cause)}. ${remedy}.`, { cause });
    channel.fail(error);
    if (opened) report(error);
  });
  thread.on('exit', () => channel.fail(closedError()));

  // Loaded only now, while the thread loads its own code.
  const loading = import('./services.js');
  try {
    await channel.call('open', config);
    opened = true;
  } catch (error) {
    await stop();
    throw error;
  }

  const { clientServices, mapMethods, streamsReplies } = await loading;
  return {
    services: mapMethods(clientServices, (method, service) => {
      const name = `${service}.${method.localName}`;
      if (streamsReplies(method)) return (request, call) => channel.stream(name, request, call);
      return (request, call) => channel.call(name, request, call);
    }),

    async close() {
      try {
        await channel.call('close', undefined);
      } finally {
        await stop();
      }
    },
  };
}
