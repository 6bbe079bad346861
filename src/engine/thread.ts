import { Worker } from 'node:worker_threads';
import { closedError, demand, type ErrorCode, messageOf, type Report, WaybillError } from '../support/errors.js';
import { mapValues } from '../support/groups.js';
import { startQuittable } from '../support/quit.js';
import { Channel } from './channel.js';
import type { BackendConfig, TargetKind } from './config.js';
import type { Backend, Method } from './services.js';

const bundleRemedy = 'In a bundle, leave waybill external or pass { thread: false }';

/** For each method of each service, whether it streams its replies. The thread tells this, so that only it loads the descriptors. */
export type Directory = Record<string, Record<string, boolean>>;

/** A thread for one backend, which starts loading at once. engine-thread.ts is the other end. */
export class EngineThread {
  readonly stop: () => Promise<unknown>;
  readonly #channel: Channel;
  #report: Report | undefined;
  #opened = false;

  constructor(kind: TargetKind) {
    // A CommonJS bundle has no URL to find the thread's code by.
    demand(import.meta.url !== undefined, bundleRemedy);
    const { thread, stop } = startQuittable(
      (options) =>
        new Worker(new URL('./engine-thread.js', import.meta.url), {
          ...options,
          name: 'waybill',
          // Well under the default. Its garbage is short-lived, and the rest would only be resident memory.
          resourceLimits: { maxYoungGenerationSizeMb: 24 },
        }),
      { kind },
    );
    this.stop = stop;
    this.#channel = new Channel(thread, 'application', () => this.#hearTrouble);
    thread.on('error', this.#fail).on('exit', () => this.#channel.fail(closedError()));
  }

  async open(config: BackendConfig, report: Report): Promise<Backend> {
    this.#report = report;
    const opening = this.#channel.call('open', config);
    // This thread goes on to load modules, which would hold the message back until they all have.
    this.#channel.flush();
    const directory = (await opening) as Directory;
    this.#opened = true;

    const services = mapValues(directory, (methods, service) =>
      mapValues(methods, (streams, method) => this.#methodFor(`${service}.${method}`, streams)),
    );
    return {
      services: services as unknown as Backend['services'],
      close: async () => void (await this.#channel.call('close', undefined).finally(() => this.stop())),
    };
  }

  #methodFor(name: string, streams: boolean): Method {
    const channel = this.#channel;
    if (streams) return (request, call) => channel.stream(name, request, call);
    return (request, call) => channel.call(name, request, call);
  }

  readonly #hearTrouble = (trouble: unknown): void => {
    const { code, message } = trouble as { code: ErrorCode; message: string };
    this.#report?.(new WaybillError(code, message));
  };

  readonly #fail = (cause: unknown): void => {
    const remedy = this.#opened ? 'Restart the process' : bundleRemedy;
    const error = new WaybillError('INTERNAL', `Waybill's thread failed: ${messageOf(cause)}. ${remedy}.`, { cause });
    this.#channel.fail(error);
    if (this.#opened) this.#report?.(error);
  };
}
