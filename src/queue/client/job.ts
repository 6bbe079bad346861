import { format } from 'node:util';
import type { BlobFiles } from '../../blobs/client/file.js';
import type { Source } from '../../blobs/client/source.js';
import type { Duration } from '../../support/duration.js';
import { limits } from '../../support/limits.js';
import { encodeJson } from '../../support/payload.js';
import { readSnooze } from './options.js';
import type { Run } from './run.js';

/** A job as its handler sees it. */
export interface Job<Data = unknown> {
  readonly id: string;
  readonly queue: string;
  readonly data: Data;
  readonly key: string | undefined;
  /** If another node sent it: the name of that node's token, or for a pulled job the link's URL. */
  readonly origin: string | undefined;
  /** Counts from 1. */
  readonly attempt: number;
  /** The results of the jobs in its `after`, in that order. */
  readonly inputs: readonly unknown[];
  /** Those that it was added with, and any that an earlier attempt attached. */
  readonly files: BlobFiles;
  /** Aborts on a timeout, a cancel, a lost lease, or a shutdown whose grace has run out. */
  readonly signal: AbortSignal;
  /** Stores a number or other small JSON for `get` to show. Rejects if the job is no longer ours. */
  progress(value: unknown): Promise<void>;
  /** Adds a line, formatted as by `console.log`, to those that `get` shows. It is stored before the outcome is. */
  log(...parts: unknown[]): void;
  /** Stores one more file with the job, for `get` to show. Rejects if the job is no longer ours. */
  attach(name: string, source: Source): Promise<void>;
  /** Return this to put the job back for a while, or until a time, with no attempt used. */
  snooze(until: Duration | Date): never;
}

/** A job as a batch handler sees it. */
export interface BatchJob<Data = unknown> extends Job<Data> {
  /** Fails this job alone, as if it had thrown `error`. */
  fail(error: unknown): void;
}

export type Handler<Data = unknown, Output = unknown> = (job: Job<Data>) => Output | Promise<Output>;

/** It may return an array that holds each job's result. */
export type BatchHandler<Data = unknown, Output = unknown> = (
  jobs: BatchJob<Data>[],
  // biome-ignore lint/suspicious/noConfusingVoidType: a handler with no return statement must fit.
) => Output[] | void | Promise<Output[] | void>;

/** Its methods are getters, so that they still work when a handler destructures its job. */
export class RunningJob implements BatchJob {
  readonly id: string;
  readonly queue: string;
  readonly data: unknown;
  readonly key: string | undefined;
  readonly origin: string | undefined;
  readonly attempt: number;
  readonly inputs: readonly unknown[];
  readonly files: BlobFiles;
  readonly #run: Run;

  constructor(run: Run, queue: string, data: unknown, inputs: readonly unknown[], files: BlobFiles) {
    this.id = run.claimed.id;
    this.queue = queue;
    this.data = data;
    this.key = run.claimed.key;
    this.origin = run.claimed.origin;
    this.attempt = run.claimed.attempt;
    this.inputs = inputs;
    this.files = files;
    this.#run = run;
  }

  get signal(): AbortSignal {
    return this.#run.controller.signal;
  }

  get progress(): Job['progress'] {
    return (value) => this.#run.reports.progress(encodeJson(value, 'The progress', limits.maxProgressBytes));
  }

  get log(): Job['log'] {
    return (...parts) => this.#run.reports.log(format(...parts));
  }

  get attach(): Job['attach'] {
    return (name, source) => this.#run.attach(name, source);
  }

  get snooze(): Job['snooze'] {
    return (until) => {
      this.#run.snooze = readSnooze(until);
      return undefined as never;
    };
  }

  get fail(): BatchJob['fail'] {
    return (error) => {
      this.#run.failure = { error };
    };
  }
}
