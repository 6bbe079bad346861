import type { StandardSchemaV1 } from '@standard-schema/spec';
import { Blobs } from './blobs/client/blobs.js';
import { Uploader } from './blobs/client/uploader.js';
import type { ChunkThreads } from './blobs/threads/chunk-threads.js';
import type { BackendConfig } from './engine/config.js';
import type { Backend } from './engine/services.js';
import { Link } from './links/client/link.js';
import { Links } from './links/client/links.js';
import { type LinkOptions, readLink } from './links/client/options.js';
import type { Session as LinksSession } from './links/client/session.js';
import { Checksums } from './placement/client/checksums.js';
import { Elections } from './placement/client/elections.js';
import { type PermitOptions, Permits } from './placement/client/permits.js';
import { Pool } from './placement/client/pool.js';
import { Presence, type PresenceSettings } from './placement/client/presence.js';
import type { Session as PlacementSession } from './placement/client/session.js';
import { borrowedAdds } from './queue/borrowed-adds.js';
import type { TxOptions } from './queue/client/add-options.js';
import { addFlow, type FlowJob } from './queue/client/flow.js';
import { type CloseOptions, readGrace } from './queue/client/options.js';
import { Queue } from './queue/client/queue.js';
import { type QueueStats, toStats } from './queue/client/records.js';
import type { Session } from './queue/client/session.js';
import { Workers } from './queue/client/workers.js';
import { Analyzer } from './shuffler/client/analyzer.js';
import type { ConnectionOptions } from './shuffler/client/options.js';
import { Outbox } from './shuffler/client/outbox.js';
import type { Session as ReportsSession } from './shuffler/client/session.js';
import { Shuffler } from './shuffler/client/shuffler.js';
import { Courier } from './state/client/courier.js';
import type { Session as StateSession } from './state/client/session.js';
import { State } from './state/client/state.js';
import { type Clock, systemClock } from './support/clock.js';
import type { Report } from './support/errors.js';
import { Gate } from './support/gate.js';
import { createIdMinter } from './support/ids.js';
import { pause } from './support/signals.js';
import { Tokens } from './tokens/client.js';

type Opened = Backend & Pick<BackendConfig, 'target'> & { chunkThreads: ChunkThreads };

export class Waybill implements AsyncDisposable {
  readonly blobs: Blobs;
  readonly state: State;
  readonly links: Links;
  readonly placement: Pool;
  readonly elections: Elections;
  readonly checksums: Checksums;
  readonly tokens: Tokens;
  readonly shuffler: Shuffler;
  readonly analyzer: Analyzer;
  readonly #backend: Opened;
  readonly #session: Session & PlacementSession & StateSession & LinksSession & ReportsSession;
  readonly #workers: Workers;
  readonly #emptied = new AbortController();
  #closed: Promise<void> | undefined;

  /** @internal */
  constructor(backend: Opened, presence: PresenceSettings, givenClock: Clock | undefined, report: Report) {
    const clock = givenClock ?? systemClock;
    const { target, chunkThreads, services } = backend;
    const gate = new Gate();
    const transfers = { blobs: services.blobs, chunkThreads, gate };
    const uploader = new Uploader(transfers);
    this.blobs = new Blobs(transfers, uploader);
    this.#backend = backend;
    this.#session = {
      ...services,
      ...transfers,
      uploader,
      files: this.blobs,
      clock,
      report,
      presence: new Presence(services.keeper, presence, clock, report),
      holdings: new Set(),
      addWithin: borrowedAdds(target.kind === 'postgres' ? target.schema : undefined, givenClock),
      mintId: createIdMinter(() => clock.now()),
    };
    this.#workers = new Workers(this.#session);
    this.state = new State(this.#session, new Courier(services.state));
    this.links = new Links(this.#session);
    this.placement = new Pool(this.#session);
    this.elections = new Elections(this.#session);
    this.checksums = new Checksums(this.#session);
    this.tokens = new Tokens(services.tokens, gate);
    this.shuffler = new Shuffler(this.#session);
    this.analyzer = new Analyzer(this.#session);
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
    return new Queue(this.#session, this.#workers, name, options);
  }

  /** Stores jobs of any queues, all or none, and gives their ids. A job's `after` may name earlier ones. */
  addFlow(jobs: readonly FlowJob[], options?: TxOptions): Promise<string[]> {
    return this.#session.gate.pass(() => addFlow(this.#session, jobs, options));
  }

  /** Every queue that holds a job or has been configured, in name order. */
  queues(): Promise<QueueStats[]> {
    return this.#session.gate.pass(async () => (await this.#session.queues.listQueues({})).queues.map(toStats));
  }

  /** Exchanges jobs, files and state with the node that serves `url`. It resolves at once, online or not, and keeps redialling. */
  link(url: string | URL, options: LinkOptions): Promise<Link> {
    return this.#session.gate.pass(async () => {
      const settings = readLink(url, options);
      await this.#session.links.declare(settings);
      return new Link(this.#session, this.elections, settings);
    });
  }

  /** Where sealed envelopes wait on this node's disk, until the shuffler at `url` has them. */
  outbox(url: string | URL, options?: ConnectionOptions): Outbox {
    return new Outbox(this.#session, url, options);
  }

  /** Short-lived secrets that are good only under this name. */
  permits<Value = unknown>(name: string, options?: PermitOptions): Permits<Value> {
    return new Permits(this.#session, name, options);
  }

  /**
   * Lets running jobs and `onRelease` finish for up to `grace`, returns the rest, stores the adds already
   * made, and frees everything. Calling it again with a shorter grace hurries it.
   */
  async close(options?: CloseOptions): Promise<void> {
    const graceMs = readGrace(options);
    const { gate, holdings, presence, uploader } = this.#session;
    const graceEndsAt = performance.now() + graceMs;
    const letGo = () => Promise.all([...holdings].map((close) => close(Math.max(0, graceEndsAt - performance.now()))));
    // Handlers may use their keys, and they and `onRelease` may add jobs, until they have finished.
    const woundUp = this.#workers.close(graceMs).then(letGo);
    void pause(graceMs, this.#emptied.signal).then(() => uploader.stopWaiting());
    this.#closed ??= (async () => {
      await woundUp;
      await gate.close();
      this.#emptied.abort();
      // A call that was under way may have joined or been elected since.
      await letGo();
      await presence.stop();
      await Promise.all([this.#backend.close(), this.#backend.chunkThreads.close()]);
    })();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
