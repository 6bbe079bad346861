import type { Keeper, Pulse } from '../../generated/waybill/local/keeper_pb.js';
import type { Clock } from '../../support/clock.js';
import { closedError, type Report, WaybillError } from '../../support/errors.js';
import type { Client, Plain } from '../../support/service.js';
import { farewellMs, finishesWithin, withTimeout } from '../../support/signals.js';
import { Waitlist } from '../../support/waitlist.js';

export interface PresenceSettings {
  leaseMs: number;
  maxBlockedMs: number;
  /** How long `lease` waits for a beat. */
  patienceMs: number;
}

/** An unbroken stretch of the heartbeat. Keys and leads last no longer. */
export interface Lease {
  clientId: number;
  term: number;
  /** Aborts a tenth of a lease before the database would count it as over. */
  signal: AbortSignal;
}

/** The application's side of its one heartbeat, which runs while anything holds it. */
export class Presence {
  /** Undefined until the first beat. It changes if the client was evicted and has rejoined. */
  clientId: number | undefined;
  /** Told after each beat, and when the heartbeat ends. */
  readonly listeners = new Set<() => void>();
  readonly settings: PresenceSettings;
  readonly #keeper: Client<typeof Keeper>;
  readonly #clock: Clock;
  readonly #report: Report;
  readonly #waiting = new Waitlist<Lease>();
  #holders = 0;
  #running: { stop: AbortController; ended: Promise<void> } | undefined;
  #lease: (Lease & { breaks: number; controller: AbortController }) | undefined;
  #cancelLapse: (() => void) | undefined;

  constructor(keeper: Client<typeof Keeper>, settings: PresenceSettings, clock: Clock, report: Report) {
    this.settings = settings;
    this.#keeper = keeper;
    this.#clock = clock;
    this.#report = report;
  }

  /** Aborts when the heartbeat ends, which frees all that hangs on it. */
  get signal(): AbortSignal {
    return this.#running?.stop.signal ?? AbortSignal.abort();
  }

  /** Keeps the heartbeat going until the function returned is called. */
  hold(): () => Promise<void> {
    this.#holders++;
    if (!this.#running) {
      const stop = new AbortController();
      this.#running = { stop, ended: this.#follow(stop.signal) };
    }
    let held = true;
    return async () => {
      if (!held) return;
      held = false;
      if (--this.#holders === 0) await this.stop();
    };
  }

  /** The present lease, or else the next. The caller must have a hold. */
  async lease(signal?: AbortSignal): Promise<Lease> {
    if (this.#lease) return this.#lease;
    if (!this.#running) throw closedError();
    const limit = { timeoutMs: this.settings.patienceMs, signal, reason: noBeatError };
    return withTimeout(limit, (until) => this.#waiting.wait(until));
  }

  /** Ends the heartbeat, whatever holds it. */
  async stop(reason: unknown = closedError()): Promise<void> {
    const running = this.#running;
    if (!running) return;
    this.#running = undefined;
    this.clientId = undefined;
    running.stop.abort();
    this.#endLease(reason);
    this.#waiting.reject(reason);
    for (const listener of this.listeners) listener();
    await finishesWithin(farewellMs, running.ended);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    try {
      for await (const pulse of this.#keeper.keep(this.settings, { signal })) if (!signal.aborted) this.#hear(pulse);
    } catch (error) {
      if (signal.aborted) return;
      if (this.#waiting.size === 0) this.#report(error);
      void this.stop(error);
    }
  }

  #hear({ clientId, term, expiresAt, breaks }: Plain<Pulse>): void {
    if (this.clientId !== undefined && this.clientId !== clientId) this.#report(evictedError());
    this.clientId = clientId;
    if (this.#lease?.breaks !== breaks) {
      this.#endLease(lapsedError());
      const controller = new AbortController();
      this.#lease = { clientId, term, breaks, controller, signal: controller.signal };
    }
    this.#lapseBefore(expiresAt);
    this.#waiting.resolve(this.#lease);
    for (const listener of this.listeners) listener();
  }

  /** In two steps, so that an event loop that was blocked has time to read the beats that went on without it. */
  #lapseBefore(expiresAt: number): void {
    const tenthMs = this.settings.leaseMs / 10;
    this.#cancelLapse?.();
    this.#cancelLapse = this.#clock.after(Math.max(0, expiresAt - this.#clock.now() - 2 * tenthMs), () => {
      this.#cancelLapse = this.#clock.after(tenthMs, () => this.#endLease(lapsedError()));
    });
  }

  #endLease(reason: unknown): void {
    const lease = this.#lease;
    this.#lease = undefined;
    this.#cancelLapse?.();
    lease?.controller.abort(reason);
  }
}

function evictedError(): WaybillError {
  return new WaybillError(
    'LEASE_LOST',
    'This process was paused, blocked or cut off for longer than its lease, and lost its jobs. It has rejoined.',
  );
}

function lapsedError(): WaybillError {
  return new WaybillError(
    'LEASE_LOST',
    'This process could not renew its lease in time, and has lost its keys and leads. Stop working on them.',
  );
}

function noBeatError(): WaybillError {
  return new WaybillError('UNAVAILABLE', 'No heartbeat could be stored. Check that the database or server runs.');
}
