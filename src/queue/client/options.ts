import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from '../../support/duration.js';
import { limits, maxInt32 } from '../../support/limits.js';
import {
  check,
  duration,
  durationOrForever,
  oneOf,
  options,
  positiveDuration,
  present,
  signal,
  wholeNumber,
} from '../../support/options.js';
import { z } from '../../support/zod.js';
import type { ConfigureRequest, Outcome, QueueSettings } from '../messages.js';
import { jobStates } from '../states.js';
import { attempts, type Backoff, durationOrTime, factor, flattenBackoff, timeout } from './add-options.js';

/** How long an ended job's record stays: a duration, or `'forever'`. */
export interface Keep {
  /** Default 24 h. */
  done?: Duration;
  /** Default 7 d. */
  cancelled?: Duration;
  /** Default forever. */
  dead?: Duration;
}

/** No more than `max` jobs start in any `per`. */
export interface RateLimit {
  max: number;
  per: Duration;
}

type Resettable<T> = { [Name in keyof T]?: T[Name] | null };

/** What is left out stays as it is, and `null` returns a setting to its default. */
export type QueueConfig = Resettable<{
  attempts: number;
  backoff: Resettable<Backoff>;
  timeout: Duration;
  keep: Resettable<Keep>;
  /** How often a job may lose its process while running alone before it is dead. Default 3. */
  loneLosses: number;
  /** A key's jobs go to the same process, for as long as it works this queue. Default false. */
  sticky: boolean;
  /** The most jobs that run at once, over all workers. */
  globalConcurrency: number;
  rateLimit: RateLimit;
  /** For each key apart. Jobs with no key are not held to it. */
  keyRateLimit: RateLimit;
}>;

export interface WorkOptions {
  /** How many jobs this worker runs at once. Default 1. */
  concurrency?: number;
}

export interface BatchOptions {
  /** The most jobs in a batch. Default 100. */
  size?: number;
  /** How long a batch that is not full waits for more. Default 0. */
  wait?: Duration;
  /** How many batches this worker runs at once. Default 1. */
  concurrency?: number;
}

export interface WaitOptions {
  timeout?: Duration;
  signal?: AbortSignal;
}

export interface CloseOptions {
  /** How long running jobs get to finish. Default 8 s. */
  grace?: Duration;
}

const keepFor = durationOrForever.nullable();

const rate = options({ max: wholeNumber(1, maxInt32), per: positiveDuration })
  .required()
  .transform(({ max, per }) => ({ max, perMs: per }));

const queueConfig = options({
  attempts: attempts.nullable(),
  backoff: options({ delay: duration.nullable(), factor: factor.nullable(), max: duration.nullable() }).nullable(),
  timeout: timeout.nullable(),
  keep: options({ done: keepFor, cancelled: keepFor, dead: keepFor }).nullable(),
  loneLosses: attempts.nullable(),
  sticky: z.boolean().nullable(),
  globalConcurrency: wholeNumber(1, maxInt32).nullable(),
  rateLimit: rate.nullable(),
  keyRateLimit: rate.nullable(),
});

export function readQueueConfig(given: unknown): Omit<ConfigureRequest, 'queue'> {
  const { backoff, timeout, keep, ...same } = check(queueConfig, given, 'configure()');
  const keeps = keep === null ? { done: null, cancelled: null, dead: null } : keep;
  const settings: Resettable<QueueSettings> = {
    ...same,
    ...flattenBackoff(backoff === null ? { delay: null, factor: null, max: null } : backoff),
    timeoutMs: timeout,
    keepDoneMs: keeps?.done,
    keepCancelledMs: keeps?.cancelled,
    keepDeadMs: keeps?.dead,
  };
  const entries = Object.entries(present(settings));
  return {
    set: Object.fromEntries(entries.filter(([, value]) => value !== null)),
    reset: entries.filter(([, value]) => value === null).map(([name]) => name),
  };
}

const closeOptions = options({ grace: duration });

export function readGrace(given: unknown): number {
  return check(closeOptions, given ?? {}, 'close()').grace ?? 8000;
}

export function readSnooze(given: unknown): Pick<Outcome, 'snoozeMs' | 'snoozeUntil'> {
  const { inMs, at } = check(durationOrTime, given, 'snooze()');
  return { snoozeMs: inMs, snoozeUntil: at };
}

export const defaultBatchSize = 100;

const isSchema = (value: unknown) => typeof (value as StandardSchemaV1)?.['~standard']?.validate === 'function';

export const queueOptions = options({
  schema: z.custom<StandardSchemaV1>(isSchema, 'expected a Standard Schema, such as one from Zod or Valibot'),
});
export const workOptions = options({ concurrency: wholeNumber(1, limits.maxConcurrency) });
export const batchOptions = options({
  size: wholeNumber(1, limits.maxConcurrency),
  wait: duration,
  concurrency: wholeNumber(1, limits.maxConcurrency),
}).refine(
  ({ size = defaultBatchSize, concurrency = 1 }) => size * concurrency <= limits.maxConcurrency,
  `size times concurrency is at most ${limits.maxConcurrency}`,
);
export const waitOptions = options({ timeout: duration, signal });
export const listOptions = options({ state: oneOf(jobStates), signal });
