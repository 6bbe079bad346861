import { hasCode } from '../../support/errors.js';
import { batchLength, batchLimits } from '../../support/limits.js';
import { weightOf } from '../../support/payload.js';
import { retryDelayMs } from '../../support/retry-delay.js';
import { unfinished } from '../hold.js';
import type { ClaimedJob, ExchangeRequest, ExchangeResponse, Hold, Outcome } from '../messages.js';
import type { Claims } from './claims.js';
import type { WorkSpec } from './run.js';
import type { Session } from './session.js';

const maxTake = batchLimits.items / 2;
const pollMs = 30_000;

export interface Delivery {
  claim: number;
  /** No later than the claim. */
  claimedAt: number;
  /** The queue had no more. */
  dry: boolean;
  /** Its limits allowed no more. */
  atLimit: boolean;
}

/** The worker, as its courier sees it. */
export interface Recipient {
  /** How many more jobs it would take now. */
  room(): number;
  /** How much of that room is beyond its slots. */
  ahead(): number;
  /** How many of these claims, which are in the order that they arrived, have no job left to begin. */
  countBegun(claims: number[]): number;
  receive(jobs: ClaimedJob[], delivery: Delivery): void;
  /** An exchange has ended, well or badly. */
  changed(): void;
}

interface Trip {
  outcomes: Outcome[];
  take: number;
  /** Only a wait for jobs can be called off. */
  poll?: AbortController;
  /** Earlier jobs have gone back since it set out, so what it brings would run out of turn. */
  overtaken?: boolean;
}

/** Carries one worker's outcomes to the engine and brings jobs back, both in the same call. */
export class Courier {
  readonly #session: Session;
  readonly #claims: Claims;
  readonly #queue: string;
  readonly #recipient: Recipient;
  /**
   * While one exchange commits, a worker runs the jobs of another. But two can overtake each other,
   * so a worker with one slot, whose order shows, makes one at a time.
   */
  readonly #inOrder: boolean;
  readonly #gatherMs: number | undefined;
  readonly #trips = new Set<Trip>();
  #unsent: Outcome[] = [];
  /** The claims whose jobs a rate limit counts as starting until we say that they have. */
  #metered: number[] = [];
  #dry = false;
  #scheduled = false;
  #failures = 0;
  #rest: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(session: Session, claims: Claims, { queue, concurrency, handler }: WorkSpec, recipient: Recipient) {
    this.#session = session;
    this.#claims = claims;
    this.#queue = queue;
    this.#recipient = recipient;
    this.#inOrder = concurrency === 1;
    this.#gatherMs = typeof handler === 'function' ? undefined : handler.waitMs;
  }

  get idle(): boolean {
    return this.#trips.size === 0 && this.#unsent.length === 0;
  }

  /** A job is held until its outcome has been answered. */
  holds(): Hold[] {
    return [...this.#trips].flatMap(({ outcomes }) => outcomes).concat(this.#unsent);
  }

  post(outcome: Outcome): void {
    this.#unsent.push(outcome);
    if (this.#inOrder && outcome.unfinished) for (const trip of this.#trips) trip.overtaken = true;
    this.nudge();
  }

  /** Sets out at the end of this tick, if there is anything to carry or room for more. */
  nudge(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    process.nextTick(this.#dispatch);
  }

  confirmStarts(): void {
    if (this.#metered.length > 0) this.nudge();
  }

  stopWaiting(): void {
    for (const { poll } of this.#trips) poll?.abort();
  }

  /** Claims one job that must run alone. False if there was none. */
  async fetchSuspect(): Promise<boolean> {
    return (await this.#travel({ outcomes: [], take: 1 }, { suspects: true })) > 0;
  }

  /** Gives up, and gives the number of outcomes that were never answered. */
  stop(): number {
    this.#stopped = true;
    clearTimeout(this.#rest);
    return this.holds().length;
  }

  readonly #dispatch = (): void => {
    this.#scheduled = false;
    if (this.#stopped || this.#rest || this.#claims.clientId === undefined) return;

    let room = this.#recipient.room();
    let polling = false;
    for (const { take, poll } of this.#trips) {
      room -= take;
      polling ||= poll !== undefined;
    }
    const take = this.#inOrder && polling ? 0 : Math.max(0, Math.min(room, maxTake));
    if (this.#trips.size - Number(polling) >= (this.#inOrder ? 1 : 2)) return;

    const free = Math.max(0, Math.min(take, room - this.#recipient.ahead()));
    const started = this.#metered.splice(0, this.#recipient.countBegun(this.#metered));

    if (this.#unsent.length + started.length > 0) {
      const length = batchLength(this.#unsent, (outcome) => outcome.error?.length ?? weightOf(outcome));
      // Two exchanges share the work evenly, since the database may run them side by side.
      const outcomes = this.#unsent.splice(0, this.#inOrder ? length : Math.min(length, maxTake));
      const trip = { outcomes, take: this.#inOrder && this.#unsent.length > 0 ? 0 : take };
      void this.#travel(trip, { started, ahead: take - free });
    } else if ((this.#dry ? free : take) === 0 || polling) return;
    else if (this.#dry)
      void this.#travel({ outcomes: [], take: free, poll: new AbortController() }, { waitMs: pollMs });
    else void this.#travel({ outcomes: [], take }, { ahead: take - free });

    // Sent in this tick, a second exchange would share the first one's commit and never overlap it.
    if (room > take || this.#unsent.length > 0) setImmediate(() => this.nudge());
  };

  /** Gives the number of jobs received. */
  async #travel(trip: Trip, extra?: Partial<ExchangeRequest>): Promise<number> {
    const { outcomes, take, poll } = trip;
    const { clientId, claim } = this.#claims.open();
    this.#trips.add(trip);
    const sentAt = this.#session.clock.now();
    let response: ExchangeResponse | undefined;
    try {
      const request = {
        queue: this.#queue,
        clientId,
        claim,
        outcomes,
        take,
        started: [],
        gatherMs: this.#gatherMs,
        ...extra,
      };
      response = await this.#session.work.exchange(request, poll && { signal: poll.signal });
      this.#failures = 0;
    } catch (error) {
      if (!poll?.signal.aborted) this.#recover(error, outcomes);
    }

    this.#trips.delete(trip);
    const { jobs, metered, atLimit = false, waitedMs = 0 } = response ?? {};
    if (metered) this.#metered.push(claim);
    if (jobs && trip.overtaken) this.#unsent.push(...jobs.map(unfinished));
    else if (jobs && take > 0) {
      this.#dry = jobs.length < take && !isHeavy(jobs);
      this.#recipient.receive(jobs, { claim, claimedAt: sentAt + waitedMs, dry: this.#dry, atLimit });
    }
    this.#claims.close(claim, jobs !== undefined);
    this.#recipient.changed();
    this.nudge();
    return jobs?.length ?? 0;
  }

  /** Outcomes are sent again. One that was recorded after all is refused the second time. */
  #recover(error: unknown, outcomes: Outcome[]): void {
    if (this.#stopped) return;
    // An eviction is reported once, by the heartbeat.
    if (!hasCode(error, 'LEASE_LOST')) this.#session.report(error);
    this.#unsent = outcomes.concat(this.#unsent);
    this.#rest ??= setTimeout(
      () => {
        this.#rest = undefined;
        this.nudge();
      },
      retryDelayMs(this.#failures++),
    );
  }
}

/** Whether a batch may have been cut short by its bytes, and not by the end of the queue. */
function isHeavy(jobs: ClaimedJob[]): boolean {
  return jobs.reduce((bytes, job) => bytes + weightOf(job), 0) > batchLimits.bytes / 2;
}
