import { idleMs, type Leads, longIdleMs } from '../../db/upkeep.js';
import { asWaybillError, hasCode, isPassing, WaybillError } from '../../support/errors.js';
import { envelopeConnection } from '../connections.js';
import type { Connection, ShufflerContext } from '../context.js';
import type { DestinationMessage } from '../messages.js';
import { notices } from '../notices.js';
import { BackgroundSends, backoffMs, renewMs } from '../upkeep/background-sends.js';
import { removeEnvelopes, selectDestinations, selectEnvelopes } from './rules.js';

const maxBackoffMs = 60_000;

/** `lost` is an envelope that no later try could deliver. `later` is one to try again, and `offline` is all of them. */
type Outcome = 'sent' | 'lost' | 'later' | 'offline';

/** Sends the outbox's envelopes to their shufflers, if it is elected. */
export class OutboxSender {
  readonly sends: BackgroundSends;
  readonly #context: ShufflerContext;
  /** By destination, with its settings, so that new ones are tried at once. */
  readonly #rests = new Map<string, { failures: number; since: number; forMs: number }>();

  constructor(context: ShufflerContext) {
    this.#context = context;
    this.sends = new BackgroundSends(context, notices.outboxFilled);
  }

  /** Makes one pass, and gives the milliseconds until the next. */
  async run(leads: Leads): Promise<number> {
    const { db, clock } = this.#context;
    const destinations = await db.read((tx) => tx.all(selectDestinations, {}));
    const due = destinations.filter(({ settings }) => {
      const rest = this.#rests.get(settings);
      return !rest || Math.abs(clock.now() - rest.since) >= rest.forMs;
    });
    const elected = due.length > 0 && (await leads());
    this.sends.keepOnly(new Map(elected ? due.map(({ url, settings }) => [url, settings]) : []));
    if (!elected) return destinations.length > 0 ? idleMs : longIdleMs;

    for (const { url, settings } of due) this.sends.start(url, settings, (signal) => this.#deliver(settings, signal));
    return renewMs;
  }

  async #deliver(settings: string, signal: AbortSignal): Promise<void> {
    const { callOut, clock, random } = this.#context;
    const to: DestinationMessage = JSON.parse(settings);
    const connection = envelopeConnection(to, callOut);
    const outcomes = await this.#sendAll(to.url, connection, signal).finally(connection.close);
    // A backlog that meets a rate limit is getting through, and needs no longer a rest each time.
    const failures = outcomes.has('sent') ? 0 : (this.#rests.get(settings)?.failures ?? 0);
    const rest = { failures: failures + 1, since: clock.now(), forMs: backoffMs(failures, maxBackoffMs, random()) };
    if (outcomes.has('later') || outcomes.has('offline')) this.#rests.set(settings, rest);
    else this.#rests.delete(settings);
  }

  async #sendAll(url: string, connection: Connection<Uint8Array>, signal: AbortSignal): Promise<Set<Outcome>> {
    const { db } = this.#context;
    const outcomes = new Set<Outcome>();
    for (let after = 0; ;) {
      const [now, page] = await db.read(async (tx) => [tx.now, await tx.all(selectEnvelopes, { url, after })] as const);
      if (page.length === 0) return outcomes;
      const met = await Promise.all(
        page.map((each) => this.#send(connection, each.envelope, each.expiresAt <= now, signal)),
      );
      const ended = page.filter((_, index) => met[index] === 'sent' || met[index] === 'lost').map(({ seq }) => seq);
      if (ended.length > 0) await db.write((tx) => removeEnvelopes(tx, url, ended));
      for (const outcome of met) outcomes.add(outcome);
      if (outcomes.has('offline')) return outcomes;
      after = page.at(-1)?.seq ?? after;
    }
  }

  async #send(
    connection: Connection<Uint8Array>,
    envelope: Uint8Array,
    lastTry: boolean,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const { report } = this.#context;
    try {
      await connection.send(envelope, signal);
      return 'sent';
    } catch (thrown) {
      signal.throwIfAborted();
      const { code, message } = asWaybillError(thrown);
      const lost = lastTry || hasCode(thrown, 'INVALID_ARGUMENT', 'TOO_LARGE');
      const what = lost ? 'was dropped from the outbox' : 'stays in the outbox';
      report(new WaybillError(lastTry ? 'EXPIRED' : code, `An envelope ${what}: ${message}`));
      if (lost) return 'lost';
      return isPassing(thrown) || code === 'TIMEOUT' ? 'offline' : 'later';
    }
  }
}
