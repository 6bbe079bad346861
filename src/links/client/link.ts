import { hash } from 'node:crypto';
import type { Elections } from '../../placement/client/elections.js';
import type { Duration } from '../../support/duration.js';
import { WaybillError } from '../../support/errors.js';
import { insist, outlastOutages } from '../../support/insist.js';
import { check, duration, options, signal } from '../../support/options.js';
import { finishesWithin, follow, withTimeout } from '../../support/signals.js';
import { fromTrouble } from '../errors.js';
import type { LinkSettings } from '../messages.js';
import type { LinkStatus } from './links.js';
import type { Session } from './session.js';

const syncedOptions = options({ timeout: duration, signal });

/** How long `close` gives the link to tell the other side, and to record its end. */
const closeMs = 2000;

/** A link from this node to another. Any of the node's processes may open it, and one at a time runs it. */
export class Link implements AsyncDisposable {
  readonly url: string;
  readonly #session: Session;
  readonly #settings: LinkSettings;
  readonly #closed = new AbortController();
  readonly #running: Promise<void>;

  /** @internal */
  constructor(session: Session, elections: Elections, settings: LinkSettings) {
    this.url = settings.url;
    this.#settings = settings;
    this.#session = session;
    session.holdings.add(this.close);
    this.#running = insist(() => this.#runWhenElected(elections), this.#closed.signal, session.report);
  }

  /** Resolves once all that either node held when it was called has reached the other. It waits through an outage. */
  async synced(options?: { timeout?: Duration; signal?: AbortSignal }): Promise<void> {
    const { timeout: timeoutMs = Infinity, signal } = check(syncedOptions, options ?? {}, 'synced()');
    const reason = () =>
      new WaybillError('TIMEOUT', `synced() gave up after ${timeoutMs} ms. The link goes on: see its status().`);
    const ended = follow(signal, this.#closed.signal);
    try {
      await withTimeout({ timeoutMs, signal: ended.signal, reason }, (until) =>
        outlastOutages(() => this.#session.links.awaitSynced(this.#settings, { signal: until }), until),
      );
    } finally {
      ended.abort();
    }
  }

  status(): Promise<LinkStatus> {
    return this.#session.gate.pass(async () => {
      const found = (await this.#session.links.list({ name: this.url })).links.find(({ outbound }) => outbound);
      const { connected = false, pending = 0, bytesSent = 0, bytesReceived = 0, lastError } = found ?? {};
      return { connected, pending, bytesSent, bytesReceived, lastError: lastError && fromTrouble(lastError) };
    });
  }

  /** Stops it in this process. Nothing is lost: when it is opened again, the nodes catch up. */
  readonly close = async (): Promise<void> => {
    this.#closed.abort(new WaybillError('CLOSED', 'This link is closed. Call link() for a new one.'));
    await finishesWithin(closeMs, this.#running);
    this.#session.holdings.delete(this.close);
  };

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #runWhenElected(elections: Elections): Promise<void> {
    const { links, report } = this.#session;
    const closed = this.#closed.signal;
    // No token's wildcard matches a name with an @.
    const election = `@links/${hash('sha256', this.url)}`;
    while (!closed.aborted) {
      const lead = await elections.campaign(election, { signal: closed });
      const stop = follow(lead.signal, closed);
      try {
        for await (const trouble of links.run(this.#settings, { signal: stop.signal })) report(fromTrouble(trouble));
      } finally {
        stop.abort();
        await lead.resign();
      }
    }
  }
}
