import type { Clock } from '../../support/clock.js';
import { PermanentError } from '../../support/errors.js';
import type { RunningJob } from './job.js';
import type { Batching, Run } from './run.js';
import type { traceRuns } from './tracing.js';

interface Gathered {
  run: Run;
  job: RunningJob;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Collects a worker's jobs into batches, each of which starts once it is full or has waited long enough. */
export class Gatherer {
  readonly #batching: Batching;
  readonly #clock: Clock;
  /** False if the job may not start after all. */
  readonly #begin: (run: Run) => boolean;
  readonly #call: typeof traceRuns;
  readonly #waiting = new Map<Run, Gathered>();
  /** The runs of each batch under way. One whose handler hangs is over once they have all timed out. */
  readonly #batches = new Set<Set<Run>>();
  #cancelWait: (() => void) | undefined;
  #waited = false;
  #scheduled = false;

  constructor(batching: Batching, clock: Clock, begin: (run: Run) => boolean, call: typeof traceRuns) {
    this.#call = call;
    this.#batching = batching;
    this.#clock = clock;
    this.#begin = begin;
  }

  /** No other batch could start now. */
  get busy(): boolean {
    return this.#batches.size === this.#batching.concurrency;
  }

  /** No more jobs can come for a while, so those that are here need not wait. */
  hurry(): void {
    this.#waited = true;
    this.#schedule();
  }

  /** Gives the job's result. */
  add(run: Run, job: RunningJob): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(run, { run, job, resolve, reject });
      this.#schedule();
    });
  }

  /** A run has ended, perhaps before its batch has begun. */
  forget(run: Run): void {
    this.#waiting.delete(run);
    for (const batch of this.#batches) if (batch.delete(run) && batch.size === 0) this.#batches.delete(batch);
    this.#schedule();
  }

  /** After this turn, so that all the jobs which arrived in it are seen together. */
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#startBatches();
    });
  }

  #startBatches(): void {
    const { size, waitMs } = this.#batching;
    const isDue = () => this.#waiting.size >= (this.#waited || waitMs === 0 ? 1 : size);
    while (isDue() && !this.busy) {
      this.#stopWaiting();
      const next = [...this.#waiting.values()].slice(0, size);
      for (const { run } of next) this.#waiting.delete(run);
      const batch = next.filter(({ run }) => this.#begin(run));
      if (batch.length > 0) void this.#perform(batch);
    }

    if (this.#waiting.size === 0) this.#stopWaiting();
    else {
      this.#cancelWait ??= this.#clock.after(waitMs, () => this.hurry());
    }
  }

  #stopWaiting(): void {
    this.#cancelWait?.();
    this.#cancelWait = undefined;
    this.#waited = false;
  }

  async #perform(batch: Gathered[]): Promise<void> {
    const runs = batch.map(({ run }) => run);
    const jobs = batch.map(({ job }) => job);
    this.#batches.add(new Set(runs));
    try {
      const results = await this.#call(jobs[0]?.queue as string, runs, this.#batching.handler, jobs);
      const given = Array.isArray(results) ? results : undefined;
      if (given && given.length !== batch.length) {
        throw new PermanentError(
          `The handler gave ${given.length} results for ${batch.length} jobs. Return one for each, or no array.`,
        );
      }
      for (const [index, { resolve }] of batch.entries()) resolve(given?.[index]);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }
}
