import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { asWaybillError } from '../support/errors.js';
import { mapValues } from '../support/groups.js';
import { obeyQuitLine } from '../support/quit.js';
import { openBackend, preload } from './backend.js';
import { Channel } from './channel.js';
import type { BackendConfig } from './config.js';
import { byMethod, clientServices, type Method, streamsReplies } from './services.js';
import { stayAwakeAfterSending } from './stay-awake.js';
import type { Directory } from './thread.js';

obeyQuitLine(workerData);
// If this fails, so does opening, which reports it.
preload(workerData.kind).catch(() => {});

const methods = new Map<string, Method>();
const port = stayAwakeAfterSending(parentPort as MessagePort);
const channel = new Channel(port, 'engine', (name) => methods.get(name) as Method);

function report(error: unknown): void {
  const { code, message } = asWaybillError(error);
  void channel.call('report', { code, message });
}

methods.set('open', async (config): Promise<Directory> => {
  const { services, close } = await openBackend(config as BackendConfig, { report });
  methods.set('close', close);
  for (const [service, client] of Object.entries(services)) {
    for (const [name, method] of Object.entries(client)) methods.set(`${service}.${name}`, method as Method);
  }
  return mapValues(clientServices, (service) => byMethod(service, streamsReplies));
});
