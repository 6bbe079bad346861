import { once } from 'node:events';
import { WaybillError } from '../../support/errors.js';
import { finishesWithin, pause } from '../../support/signals.js';
import { unfinished } from '../hold.js';
import type { ClaimedJob, Hold } from '../messages.js';
import type { Claims } from './claims.js';
import { Courier, type Delivery } from './courier.js';
import { type CloseOptions, readGrace } from './options.js';
import type { WorkSpec } from './run.js';
import type { Session } from './session.js';
import { Slots } from './slots.js';

/** After the grace, how long the last outcomes get to reach a database that is in trouble. */
const lastWordMs = 1500;

export interface Worker extends AsyncDisposable {
  /**
   * Stops taking jobs, lets running ones finish for up to `grace`, and returns the rest with no
   * attempt used. Calling it again with a shorter grace hurries it.
   */
  close(options?: CloseOptions): Promise<void>;
}

/** One call of `work`: its slots, the courier that fills them, and the end of both. */
export class QueueWorker implements Worker {
  readonly queue: string;
  readonly #session: Session;
  readonly #slots: Slots;
  readonly #courier: Courier;
  readonly #askForReview: () => void;
  readonly #onClosed: () => Promise<void>;
  readonly #idleWaiters: (() => void)[] = [];
  readonly #graceOver = new AbortController();
  readonly #finished = new AbortController();
  #halted = false;
  #fetchingSuspect = false;
  #closed: Promise<void> | undefined;

  constructor(session: Session, claims: Claims, spec: WorkSpec, onClosed: () => Promise<void>) {
    this.queue = spec.queue;
    this.#session = session;
    this.#askForReview = claims.review;
    this.#onClosed = onClosed;
    this.#slots = new Slots(session, claims, spec, {
      left: (outcome) => {
        if (outcome) this.#courier.post(outcome);
        else this.#courier.nudge();
        this.#checkIdle();
      },
      begun: () => this.#courier.confirmStarts(),
    });
    this.#courier = new Courier(session, claims, spec, {
      room: () => (this.#taking ? this.#slots.room : 0),
      ahead: () => this.#slots.pace.ahead,
      countBegun: (claims) => this.#slots.countBegun(claims),
      receive: (jobs, delivery) => this.#receive(jobs, delivery),
      changed: () => this.#checkIdle(),
    });
  }

  get closing(): boolean {
    return this.#closed !== undefined;
  }

  holds(): Hold[] {
    return [...this.#slots.holds(), ...this.#courier.holds()];
  }

  drop(isLost: (job: Hold) => boolean): void {
    this.#slots.drop(isLost);
    this.#courier.nudge();
    this.#checkIdle();
  }

  /** Starts no more jobs until `resume`. */
  halt(): void {
    this.#halted = true;
    this.#slots.returnUnbegun();
    this.#courier.stopWaiting();
  }

  resume(): void {
    this.#halted = false;
    this.#courier.nudge();
  }

  /** Resolves once it holds no job and has nothing on its way. */
  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.#idleWaiters.push(resolve);
      this.#checkIdle();
    });
  }

  /** While halted, runs one job that must run alone, to its end. False if there was none. */
  async runSuspect(): Promise<boolean> {
    if (this.#closed) return false;
    this.#fetchingSuspect = true;
    const found = await this.#courier.fetchSuspect();
    this.#fetchingSuspect = false;
    await this.idle();
    return found;
  }

  async close(options?: CloseOptions): Promise<void> {
    const graceMs = readGrace(options);
    this.#closed ??= this.#shutDown();
    void pause(graceMs, this.#finished.signal).then(() => this.#graceOver.abort());
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #taking(): boolean {
    return !this.#halted && !this.#closed;
  }

  #receive(jobs: ClaimedJob[], delivery: Delivery): void {
    if (delivery.dry) this.#slots.pace.reset();
    if (this.#taking || (this.#fetchingSuspect && !this.#closed)) this.#slots.accept(jobs, delivery);
    else for (const job of jobs) this.#courier.post(unfinished(job));
  }

  #checkIdle(): void {
    if (this.#idleWaiters.length === 0) return;
    if (this.#finished.signal.aborted || (this.#slots.size === 0 && this.#courier.idle)) {
      for (const wake of this.#idleWaiters.splice(0)) wake();
    }
  }

  async #shutDown(): Promise<void> {
    this.halt();
    queueMicrotask(this.#askForReview);
    await Promise.race([this.idle(), once(this.#graceOver.signal, 'abort')]);
    this.#slots.returnRunning(new WaybillError('CLOSED', 'The worker is closing. The job goes back, to run again.'));
    await finishesWithin(lastWordMs, this.idle());

    const unanswered = this.#courier.stop();
    if (unanswered > 0) this.#session.report(unansweredError(this.queue, unanswered));
    this.#finished.abort();
    this.#checkIdle();
    await this.#onClosed();
  }
}

function unansweredError(queue: string, count: number): WaybillError {
  return new WaybillError(
    'UNAVAILABLE',
    `A worker of '${queue}' closed before the database had confirmed ${count} outcomes. Those jobs may run again.`,
  );
}
