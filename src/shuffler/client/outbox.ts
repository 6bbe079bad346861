import type { Duration } from '../../support/duration.js';
import { WaybillError } from '../../support/errors.js';
import { outlastOutages } from '../../support/insist.js';
import { keepSuccess } from '../../support/keep-success.js';
import { check, duration, options, signal } from '../../support/options.js';
import { withTimeout } from '../../support/signals.js';
import type { DestinationMessage } from '../messages.js';
import type { ConnectionOptions } from './options.js';
import { copyEnvelope, loadOptions, type Session } from './session.js';

const drainedOptions = options({ timeout: duration, signal });

/** Envelopes on their way to one shuffler. Any process that has this Waybill open sends them, also after a restart. */
export class Outbox {
  readonly #session: Session;
  readonly #destination: () => Promise<DestinationMessage>;

  /** @internal */
  constructor(session: Session, url: string | URL, given: ConnectionOptions | undefined) {
    this.#session = session;
    this.#destination = keepSuccess(async () => (await loadOptions()).readOutbox(url, given));
  }

  /** Resolves once the envelope is on this node's disk, online or not. */
  add(envelope: Uint8Array): Promise<void> {
    return this.#session.gate.pass(async () => {
      await this.#session.outbox.add({ envelope: copyEnvelope(envelope), to: await this.#destination() });
    });
  }

  /** How many envelopes are waiting. */
  pending(): Promise<number> {
    return this.#session.gate.pass(async () => {
      const { url } = await this.#destination();
      return (await this.#session.outbox.count({ url })).pending;
    });
  }

  /** Resolves once none is waiting. It waits through an outage. */
  async drained(given?: { timeout?: Duration; signal?: AbortSignal }): Promise<void> {
    const { timeout: timeoutMs = Infinity, ...rest } = check(drainedOptions, given ?? {}, 'drained()');
    const reason = () => new WaybillError('TIMEOUT', `drained() gave up after ${timeoutMs} ms. The outbox goes on.`);
    const { url } = await this.#session.gate.pass(this.#destination);
    await withTimeout({ timeoutMs, reason, ...rest }, (signal) =>
      outlastOutages(() => this.#session.outbox.awaitEmpty({ url }, { signal }), signal),
    );
  }
}
