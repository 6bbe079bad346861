import type { Blobs } from '../../blobs/client/blobs.js';
import { type BlobFiles, toBlobFiles } from '../../blobs/client/file.js';
import { decodePayload } from '../../support/payload.js';
import type { JobError } from '../job-error.js';
import type { JobMessage, QueueSummary } from '../messages.js';
import type { JobState } from '../states.js';

export interface FailedAttempt extends JobError {
  attempt: number;
  at: Date;
}

/** A job as it is stored. */
export interface JobRecord<Input = unknown, Output = unknown> {
  id: string;
  queue: string;
  state: JobState;
  data: Input;
  key?: string;
  /** As on the job that a handler gets. */
  origin?: string;
  /** The attempts used so far, counting one that is running. */
  attempt: number;
  priority: number;
  result?: Output;
  /** What the latest attempt last passed to `job.progress`. */
  progress?: unknown;
  /** The latest of `errors`, unless the job has since succeeded. */
  error?: FailedAttempt;
  /** The last 25 failures, oldest first. */
  errors: FailedAttempt[];
  /** The last 1,000 lines of `job.log`, oldest first. */
  logs: { at: Date; text: string }[];
  /** Those that it was added with, and those that its handler attached. */
  files: BlobFiles;
  /** While it is blocked, how many of the jobs in its `after` have not ended. */
  awaiting?: number;
  createdAt: Date;
  /** When it became, or will become, ready to run. */
  runAt: Date;
  startBy?: Date;
  startedAt?: Date;
  finishedAt?: Date;
}

export type JobCounts = Record<JobState, number>;

export interface QueueStats {
  name: string;
  paused: boolean;
  counts: JobCounts;
}

export function toStats({ name, paused, counts }: QueueSummary): QueueStats {
  return { name, paused, counts: counts as JobCounts };
}

export function toRecord<Input, Output>(job: JobMessage, blobs: Blobs): JobRecord<Input, Output> {
  return { ...toFacts(job), files: toBlobFiles(blobs, job.files) };
}

/** All of a record that is plain data. */
export function toFacts<Input, Output>(job: JobMessage): Omit<JobRecord<Input, Output>, 'files'> {
  const errors = job.failures.map(({ error, attempt, at }) => ({ ...JSON.parse(error), attempt, at: new Date(at) }));
  return {
    id: job.id,
    queue: job.queue,
    state: job.state as JobState,
    data: decodePayload(job.data ?? {}) as Input,
    key: job.key,
    origin: job.origin,
    attempt: job.attempt,
    priority: job.priority,
    result: decodePayload(job.result ?? {}) as Output,
    progress: decodePayload({ json: job.progress }),
    error: job.state === 'done' ? undefined : errors.at(-1),
    errors,
    logs: job.logs.map(({ at, text }) => ({ at: new Date(at), text })),
    awaiting: job.awaiting,
    createdAt: new Date(job.createdAt),
    runAt: new Date(job.runAt),
    startBy: toDate(job.startBy),
    startedAt: toDate(job.startedAt),
    finishedAt: toDate(job.finishedAt),
  };
}

export function toDate(time: number | undefined): Date | undefined {
  return time === undefined ? undefined : new Date(time);
}
