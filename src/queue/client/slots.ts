import { AsyncLocalStorage } from 'node:async_hooks';
import type { Blobs } from '../../blobs/client/blobs.js';
import type { Clock } from '../../support/clock.js';
import { WaybillError } from '../../support/errors.js';
import { jobTakenError } from '../errors.js';
import { unfinished } from '../hold.js';
import type { ClaimedJob, Hold, Outcome } from '../messages.js';
import type { Claims } from './claims.js';
import type { Delivery } from './courier.js';
import { Gatherer } from './gatherer.js';
import type { Handler, RunningJob } from './job.js';
import { Pace } from './pace.js';
import { type Host, Run, type WorkSpec } from './run.js';
import { RunCalls } from './run-calls.js';
import type { Session } from './session.js';
import { traceRuns } from './tracing.js';

/** A job claimed ahead starts within this time, or goes back for another worker to take. */
const maxUnstartedMs = 100;

interface Unstarted {
  run: Run;
  claim: number;
  arrivedAt: number;
}

export interface SlotEvents {
  /** A job has left, with its outcome unless it was lost. */
  left(outcome: Outcome | undefined): void;
  /** Every job that has a slot has begun. */
  begun(): void;
}

/** Runs the jobs that one worker holds, no more at once than its concurrency. */
export class Slots implements Host {
  readonly pace: Pace;
  readonly spec: WorkSpec;
  readonly clock: Clock;
  readonly files: Blobs;
  readonly calls: RunCalls;
  readonly #events: SlotEvents;
  readonly #gatherer: Gatherer | undefined;
  /** Keeps the asynchronous context of `work()`. Jobs arrive in that of whoever began the shared heartbeat. */
  readonly #call = AsyncLocalStorage.bind(traceRuns);
  readonly #running = new Set<Run>();
  #unstarted: Unstarted[] = [];
  /** How many of the running jobs are still being read or gathered. */
  #preparing = 0;
  #staleTimer: NodeJS.Timeout | undefined;

  constructor(session: Session, claims: Claims, spec: WorkSpec, events: SlotEvents) {
    const { handler, concurrency } = spec;
    this.pace = new Pace(concurrency);
    this.spec = spec;
    this.clock = session.clock;
    this.files = session.files;
    this.calls = new RunCalls(session, claims, spec.queue, {
      holds: (run) => this.#running.has(run),
      lose: (run) => this.#lose(run),
    });
    this.#events = events;
    if (typeof handler !== 'function')
      this.#gatherer = new Gatherer(handler, session.clock, (run) => this.#begin(run), this.#call);
  }

  get size(): number {
    return this.#running.size + this.#unstarted.length;
  }

  /** How many more jobs it would take now. */
  get room(): number {
    return this.#gatherer?.busy ? 0 : this.spec.concurrency + this.pace.ahead - this.size;
  }

  /** Jobs start in the order that they arrived, so all claims before that of the next one have begun. */
  countBegun(claims: number[]): number {
    const [next] = this.#unstarted;
    if (this.#preparing > 0) return 0;
    return next ? Math.max(0, claims.indexOf(next.claim)) : claims.length;
  }

  holds(): Hold[] {
    return [...this.#unstarted.map(({ run }) => run), ...this.#running].map(({ claimed }) => claimed);
  }

  accept(jobs: ClaimedJob[], { claim, claimedAt, atLimit }: Delivery): void {
    const arrivedAt = performance.now();
    for (const job of jobs) this.#unstarted.push({ run: new Run(this, job, claimedAt), claim, arrivedAt });
    this.#fill(arrivedAt);
    this.#watchUnstarted();
    if (atLimit) this.#gatherer?.hurry();
  }

  /** Gives back every job whose handler has not been called. */
  returnUnbegun(): void {
    this.#returnUnstarted();
    for (const run of this.#running) if (!run.begun) this.#end(run, unfinished(run.claimed), performance.now());
  }

  /** Tells every running handler to stop, and gives its job back without waiting for it. */
  returnRunning(reason: WaybillError): void {
    for (const run of this.#running) {
      this.#end(run, unfinished(run.claimed), performance.now());
      run.controller.abort(reason);
    }
  }

  /** Lets go of jobs that are no longer ours. As after a timeout, a handler that hangs keeps no slot. */
  drop(isLost: (job: Hold) => boolean): void {
    this.#unstarted = this.#unstarted.filter(({ run }) => !isLost(run.claimed));
    for (const run of [...this.#running]) if (isLost(run.claimed)) this.#lose(run);
  }

  invoke(run: Run, job: RunningJob): unknown {
    if (!this.#running.has(run)) return undefined;
    if (this.#gatherer) return this.#gatherer.add(run, job);
    if (!this.#begin(run)) return undefined;

    const { timeoutMs } = run.claimed;
    const calledAt = timeoutMs === undefined ? 0 : performance.now();
    try {
      return this.#call(this.spec.queue, [run], this.spec.handler as Handler, job);
    } finally {
      // No timer fires while a handler blocks. Only its own first stretch is surely its own doing.
      run.overran = timeoutMs !== undefined && performance.now() - calledAt > timeoutMs;
    }
  }

  #lose(run: Run): void {
    run.controller.abort(jobTakenError(run.claimed.id));
    this.#end(run, undefined, performance.now());
  }

  #fill(now: number): void {
    if (now - (this.#unstarted[0]?.arrivedAt ?? now) > maxUnstartedMs) this.#returnUnstarted();
    while (this.#running.size < this.spec.concurrency) {
      const next = this.#unstarted.shift();
      if (!next) return;
      this.#start(next.run);
    }
  }

  #start(run: Run): void {
    const startedAt = performance.now();
    this.#running.add(run);
    this.#preparing++;
    void run.perform().then((outcome) => {
      const now = performance.now();
      this.pace.finished(now - startedAt);
      if (run.overran && this.#running.has(run)) this.#timeOut(run);
      else this.#end(run, outcome, now);
    });
  }

  /** Comes just before a job's handler is called. False if it may be too late for its `startBy` or rate limit, and it has gone back. */
  #begin(run: Run): boolean {
    const { timeoutMs } = run.claimed;
    if (run.late) {
      this.#end(run, unfinished(run.claimed), performance.now());
      return false;
    }
    if (timeoutMs !== undefined) run.cancelTimeout = this.clock.after(timeoutMs, () => this.#timeOut(run));
    run.begun = true;
    if (--this.#preparing === 0) this.#events.begun();
    return true;
  }

  #timeOut(run: Run): void {
    const message = `The job timed out after ${run.claimed.timeoutMs} ms. Make it quicker, or raise its timeout.`;
    this.#end(run, run.fail(new WaybillError('JOB_TIMEOUT', message)), performance.now());
  }

  /** Only a run's first end counts, so a result that comes after a timeout is ignored. */
  #end(run: Run, outcome: Outcome | undefined, now: number): void {
    if (!this.#running.delete(run)) return;
    if (!run.begun) this.#preparing--;
    run.cancelTimeout?.();
    this.#gatherer?.forget(run);
    this.#events.left(outcome);
    this.#fill(now);
  }

  #returnUnstarted(): void {
    for (const { run } of this.#unstarted.splice(0)) this.#events.left(unfinished(run.claimed));
    this.pace.reset();
    clearTimeout(this.#staleTimer);
    this.#staleTimer = undefined;
  }

  #watchUnstarted(): void {
    const oldest = this.#unstarted[0];
    if (!oldest || this.#staleTimer) return;
    this.#staleTimer = setTimeout(
      () => {
        this.#staleTimer = undefined;
        this.#fill(performance.now());
        this.#watchUnstarted();
      },
      Math.max(1, oldest.arrivedAt + maxUnstartedMs - performance.now()),
    );
  }
}
