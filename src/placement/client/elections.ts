import { randomUUID } from 'node:crypto';
import type { Duration } from '../../support/duration.js';
import { abortError, closedError, hasCode, isPassing, isStorageTrouble, WaybillError } from '../../support/errors.js';
import { insist, outlastOutages } from '../../support/insist.js';
import { checkName, quote } from '../../support/names.js';
import { check, options, positiveDuration, signal } from '../../support/options.js';
import { finishesWithin, onAbort, pause } from '../../support/signals.js';
import type { Session } from './session.js';

/** The lead of an election. It can be passed as a `fence`. */
export interface Lead extends AsyncDisposable {
  readonly election: string;
  /** Above that of every earlier holder. */
  readonly token: number;
  /** Aborts before the lead can go to another. */
  readonly signal: AbortSignal;
  resign(): Promise<void>;
}

export interface ElectionOptions {
  /** A fixed term, which outlasts this process. Without it the lead lasts while this process lives. */
  for?: Duration;
}

/** How long a campaign rests after the disk has failed it. */
const standAgainMs = 500;

const tryOptions = options({ for: positiveDuration });
const campaignOptions = options({ for: positiveDuration, signal });

export class Elections {
  readonly #session: Session;

  /** @internal */
  constructor(session: Session) {
    this.#session = session;
  }

  /** The lead, or undefined if it has a holder, even if that is this process. */
  try(name: string, options?: ElectionOptions): Promise<Lead | undefined> {
    return this.#session.gate.pass(() =>
      this.#stand(checkName('election', name), check(tryOptions, options ?? {}, 'try()').for),
    );
  }

  /** Waits until elected. */
  async campaign(name: string, options?: ElectionOptions & { signal?: AbortSignal }): Promise<Lead> {
    checkName('election', name);
    const { for: forMs, signal } = check(campaignOptions, options ?? {}, 'campaign()');
    for (;;) {
      this.#session.gate.check();
      await outlastOutages(() => this.#session.elections.awaitVacancy({ name }, { signal }), signal);
      const lead = await this.try(name, { for: forMs }).catch(async (error) => {
        if (isPassing(error) || hasCode(error, 'LEASE_LOST')) return;
        if (!isStorageTrouble(error)) throw error;
        this.#session.report(error);
        await pause(standAgainMs, signal);
      });
      if (signal?.aborted) {
        await lead?.resign();
        throw abortError(signal);
      }
      if (lead) return lead;
    }
  }

  #stand(name: string, forMs: number | undefined): Promise<Lead | undefined> {
    return forMs === undefined ? this.#standWhileAlive(name) : this.#standForTerm(name, forMs);
  }

  async #standForTerm(name: string, forMs: number): Promise<Lead | undefined> {
    const { elections, clock, gate, holdings } = this.#session;
    const ticket = randomUUID();
    // A little early, since a timer can be late.
    const endsAt = clock.now() + forMs - Math.min(forMs / 20, 1000);
    const { token } = await elections.stand({ name, ticket, forMs });
    if (token === undefined) return undefined;

    const ended = new AbortController();
    const stopTimer = clock.after(endsAt - clock.now(), () => ended.abort(endedError(name)), { background: true });
    const close = async () => ended.abort(closedError());
    holdings.add(close);
    onAbort(ended.signal, () => {
      stopTimer();
      holdings.delete(close);
    });
    return toLead(name, token, ended, async () => {
      // After a close the term simply runs out.
      await gate
        .pass(() => elections.resign({ name, ticket }))
        .catch((error) => {
          if (!hasCode(error, 'CLOSED')) throw error;
        });
    });
  }

  async #standWhileAlive(name: string): Promise<Lead | undefined> {
    const { elections, presence, report } = this.#session;
    const ticket = randomUUID();
    const letGo = presence.hold();
    const lease = await presence.lease().catch(async (error) => {
      await letGo();
      throw error;
    });

    // The database may see no break in a lease that we have given up, so the lead is always resigned.
    const ended = new AbortController();
    let withdrawn: Promise<void> | undefined;
    const withdraw = () => {
      withdrawn ??= insist(() => elections.resign({ name, ticket }), presence.signal, report).then(letGo);
      return withdrawn;
    };

    const { clientId, term } = lease;
    const { token } = await elections.stand({ name, ticket, clientId, term }).catch((error) => {
      void withdraw();
      throw error;
    });
    if (token === undefined) return letGo().then(() => undefined);

    const unfollow = onAbort(lease.signal, ({ reason }) => ended.abort(reason));
    onAbort(ended.signal, () => {
      unfollow();
      void withdraw();
    });
    return toLead(name, token, ended, async () => {
      await finishesWithin(presence.settings.patienceMs, withdraw());
    });
  }
}

function toLead(election: string, token: number, ended: AbortController, withdraw: () => Promise<void>): Lead {
  const resign = () => {
    ended.abort(endedError(election));
    return withdraw();
  };
  return { election, token, signal: ended.signal, resign, [Symbol.asyncDispose]: resign };
}

function endedError(name: string): WaybillError {
  return new WaybillError('LEASE_LOST', `This process no longer leads ${quote(name)}. Stop acting as its leader.`);
}
