import { hasCode, WaybillError } from '../../support/errors.js';
import { jobTakenError } from '../errors.js';
import { unfinished } from '../hold.js';
import type { ClaimedJob, Hold, Outcome } from '../messages.js';
import type { Claims } from './claims.js';
import { type Duty, Run } from './job.js';
import { Pace } from './pace.js';
import type { Session } from './session.js';

/** A job claimed ahead starts within this time, or goes back for another worker to take. */
const maxUnstartedMs = 100;

interface Unstarted {
  job: ClaimedJob;
  arrivedAt: number;
}

/** Runs the jobs that one worker holds, no more at once than its concurrency. */
export class Slots {
  readonly pace: Pace;
  readonly #session: Session;
  readonly #claims: Claims;
  readonly #duty: Duty;
  /** Told of each job that leaves, with its outcome unless it was lost. */
  readonly #onLeave: (outcome: Outcome | undefined) => void;
  /** With the way to cancel each one's timeout. */
  readonly #running = new Map<Run, (() => void) | undefined>();
  #unstarted: Unstarted[] = [];
  #staleTimer: NodeJS.Timeout | undefined;

  constructor(session: Session, claims: Claims, duty: Duty, onLeave: (outcome: Outcome | undefined) => void) {
    this.pace = new Pace(duty.concurrency);
    this.#session = session;
    this.#claims = claims;
    this.#duty = duty;
    this.#onLeave = onLeave;
  }

  get size(): number {
    return this.#running.size + this.#unstarted.length;
  }

  holds(): Hold[] {
    return [...this.#unstarted.map(({ job }) => job), ...[...this.#running.keys()].map(({ claimed }) => claimed)];
  }

  accept(jobs: ClaimedJob[]): void {
    const arrivedAt = performance.now();
    for (const job of jobs) this.#unstarted.push({ job, arrivedAt });
    this.#fill(arrivedAt);
    this.#watchUnstarted();
  }

  returnUnstarted(): void {
    for (const { job } of this.#unstarted.splice(0)) this.#onLeave(unfinished(job));
    this.pace.reset();
    clearTimeout(this.#staleTimer);
    this.#staleTimer = undefined;
  }

  /** Tells every running handler to stop, and gives its job back without waiting for it. */
  returnRunning(reason: WaybillError): void {
    for (const run of this.#running.keys()) {
      this.#end(run, unfinished(run.claimed), performance.now());
      run.controller.abort(reason);
    }
  }

  /** Lets go of jobs that are no longer ours. As after a timeout, a handler that hangs keeps no slot. */
  drop(isLost: (job: Hold) => boolean): void {
    this.#unstarted = this.#unstarted.filter(({ job }) => !isLost(job));
    for (const run of [...this.#running.keys()]) if (isLost(run.claimed)) this.#lose(run);
  }

  #lose(run: Run): void {
    run.controller.abort(jobTakenError(run.claimed.id));
    this.#end(run, undefined, performance.now());
  }

  #fill(now: number): void {
    if (now - (this.#unstarted[0]?.arrivedAt ?? now) > maxUnstartedMs) this.returnUnstarted();
    while (this.#running.size < this.#duty.concurrency) {
      const next = this.#unstarted.shift();
      if (!next) return;
      this.#start(new Run(next.job));
    }
  }

  #start(run: Run): void {
    const { timeoutMs } = run.claimed;
    const { clock } = this.#session;
    const startedAt = performance.now();
    const timeOut = () => this.#end(run, run.fail(timeoutError(timeoutMs)), performance.now());
    this.#running.set(run, timeoutMs === undefined ? undefined : clock.after(timeoutMs, timeOut));

    const performing = run.perform(this.#duty, this.#sendProgress);
    // No timer fires while a handler blocks. Only its own first stretch is surely its own doing.
    const overran = timeoutMs !== undefined && performance.now() - startedAt > timeoutMs;
    void performing.then((outcome) => {
      const now = performance.now();
      this.pace.finished(now - startedAt);
      if (overran && this.#running.has(run)) timeOut();
      else this.#end(run, outcome, now);
    });
  }

  /** Only a run's first end counts, so a result that comes after a timeout is ignored. */
  #end(run: Run, outcome: Outcome | undefined, now: number): void {
    this.#running.get(run)?.();
    if (!this.#running.delete(run)) return;
    this.#onLeave(outcome);
    this.#fill(now);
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

  readonly #sendProgress = async (run: Run, json: string): Promise<void> => {
    const { id, token } = run.claimed;
    if (!this.#running.has(run)) throw jobTakenError(id);
    const clientId = this.#claims.clientId as number;
    try {
      await this.#session.work.reportProgress({ queue: this.#duty.queue, clientId, id, token, json });
    } catch (error) {
      if (hasCode(error, 'LEASE_LOST') && this.#running.has(run)) this.#lose(run);
      throw error;
    }
  };
}

function timeoutError(timeoutMs: number | undefined): WaybillError {
  return new WaybillError(
    'JOB_TIMEOUT',
    `The job timed out after ${timeoutMs} ms. Make it quicker, or raise its timeout.`,
  );
}
