import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { BackendConfig } from './engine/config.js';
import type { Backend } from './engine/services.js';
import { type OpenOptions, resolveOpen } from './open-options.js';
import type { PresenceSettings } from './placement/presence.js';
import { Crew } from './queue/client/crew.js';
import { type CloseOptions, readGrace } from './queue/client/options.js';
import { Queue } from './queue/client/queue.js';
import { type QueueStats, toStats } from './queue/client/records.js';
import type { Session } from './queue/client/session.js';
import { type Clock, systemClock } from './support/clock.js';
import type { Report } from './support/errors.js';
import { Gate } from './support/gate.js';
import { createIdMinter } from './support/ids.js';
import { createReporter } from './support/reporter.js';
import { Tokens } from './tokens/client.js';

type Opened = Backend & Pick<BackendConfig, 'target'>;

/**
 * Opens a folder, a `postgres://` URL or a server's `grpcs://` URL. With no argument it opens `$WAYBILL_URL`, or else
 * `./waybill-data`.
 */
export async function open(url?: string | URL, options?: OpenOptions): Promise<Waybill> {
  const { engine, presence, thread, onError, clock, random } = resolveOpen(url, options);
  const report = createReporter(onError);
  const backend = thread
    ? await (await import('./engine/thread.js')).openOnThread(engine, report)
    : await (await import('./engine/backend.js')).openBackend(engine, { report, clock, random });
  return new Waybill({ ...backend, target: engine.target }, presence, clock ?? systemClock, report);
}

export class Waybill implements AsyncDisposable {
  readonly tokens: Tokens;
  readonly #backend: Opened;
  readonly #session: Session;
  readonly #crew: Crew;
  #closed: Promise<void> | undefined;

  /** @internal */
  constructor(backend: Opened, presence: PresenceSettings, clock: Clock, report: Report) {
    this.#backend = backend;
    this.#session = { ...backend.services, clock, report, gate: new Gate(), mintId: createIdMinter(() => clock.now()) };
    this.#crew = new Crew(this.#session, presence);
    this.tokens = new Tokens(backend.services.tokens, this.#session.gate);
  }

  /** @internal */
  static backendOf(waybill: Waybill): Opened {
    return waybill.#backend;
  }

  /** The queue with this name. It needs no creating. A `schema` checks each payload, and types it. */
  queue<Schema extends StandardSchemaV1, Output = unknown>(
    name: string,
    options: { schema: Schema },
  ): Queue<StandardSchemaV1.InferInput<Schema>, Output, StandardSchemaV1.InferOutput<Schema>>;
  queue<Input = unknown, Output = unknown>(
    name: string,
    options?: { schema?: StandardSchemaV1<unknown, Input> },
  ): Queue<Input, Output>;
  queue(name: string, options?: { schema?: StandardSchemaV1 }): Queue {
    return new Queue(this.#session, this.#crew, name, options);
  }

  /** Every queue that holds a job or has been configured, in name order. */
  queues(): Promise<QueueStats[]> {
    return this.#session.gate.pass(async () => (await this.#session.queues.listQueues({})).queues.map(toStats));
  }

  /**
   * Lets running jobs finish for up to `grace` and returns the rest, stores the adds already made,
   * and frees everything. Calling it again with a shorter grace hurries it.
   */
  async close(options?: CloseOptions): Promise<void> {
    const workersClosed = this.#crew.close(readGrace(options));
    this.#closed ??= (async () => {
      // Handlers may add jobs until they have finished.
      await workersClosed;
      await this.#session.gate.close();
      await this.#backend.close();
    })();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
