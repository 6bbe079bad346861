import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import type { Duration } from '../../support/duration.js';
import { limits, maxInt32 } from '../../support/limits.js';
import {
  check,
  duration,
  durationOrForever,
  keyText,
  oneOf,
  options,
  present,
  readAs,
  signal,
  wholeNumber,
} from '../../support/options.js';
import type { ConfigureRequest, NewJob as NewJobMessage, QueueSettings } from '../messages.js';
import { jobStates } from '../states.js';

export interface Backoff {
  /** The wait after the first attempt. Default 5 s. */
  delay?: Duration;
  /** Each wait is this many times the last. Default 4. */
  factor?: number;
  /** The longest wait. Default 1 h. */
  max?: Duration;
}

export interface AddOptions {
  /** Don't start for this long. */
  delay?: Duration;
  /** Don't start before this time: a Date, milliseconds since 1970, or ISO text with a zone. */
  runAt?: Date | number | string;
  /** A higher priority runs first. Default 0. */
  priority?: number;
  /** Counting the first. Default 5. */
  attempts?: number;
  backoff?: Backoff;
  /** How long one attempt may run. By default there is no limit. */
  timeout?: Duration;
  /** The jobs of one key run one at a time, in the order added. */
  key?: string;
}

export interface NewJob<Input> extends AddOptions {
  data: Input;
}

/** How long an ended job's record stays: a duration, or `'forever'`. */
export interface Keep {
  /** Default 24 h. */
  done?: Duration;
  /** Default 7 d. */
  cancelled?: Duration;
  /** Default forever. */
  dead?: Duration;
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
}>;

export interface WorkOptions {
  /** How many jobs this worker runs at once. Default 1. */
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

const isoTime = z.iso.datetime({ offset: true }).or(z.iso.datetime({ offset: true, precision: -1 }));

const time = readAs("a Date, milliseconds since 1970, or text such as '2030-01-31T09:00:00Z'", (value) => {
  const date = isoTime.safeParse(value).success ? new Date(value as string) : value;
  const ms = date instanceof Date ? date.getTime() : date;
  return typeof ms === 'number' && ms >= 0 && ms <= limits.lastTime ? Math.ceil(ms) : undefined;
});

const attempts = wholeNumber(1, maxInt32);
const factor = z.number().min(1);
const timeout = duration.refine((ms) => ms !== 0, 'expected a duration above zero; for no limit, leave it out');

const addOptions = options({
  delay: duration,
  runAt: time,
  priority: wholeNumber(-maxInt32, maxInt32),
  attempts,
  backoff: options({ delay: duration, factor, max: duration }),
  timeout,
  key: keyText,
}).refine(({ delay, runAt }) => delay === undefined || runAt === undefined, 'give delay or runAt, not both');

/** The fields of a new job that its options decide. */
export function readAddOptions(given: unknown, where: string): Omit<NewJobMessage, 'id'> {
  const { delay, runAt, priority, attempts, backoff, timeout, key } = check(addOptions, given, where);
  const settings = present({ attempts, timeoutMs: timeout, ...flattenBackoff(backoff) });
  return present({
    delayMs: delay,
    runAt,
    priority,
    key,
    settings: Object.keys(settings).length > 0 ? settings : undefined,
  });
}

const keepFor = durationOrForever.nullable();

const queueConfig = options({
  attempts: attempts.nullable(),
  backoff: options({ delay: duration.nullable(), factor: factor.nullable(), max: duration.nullable() }).nullable(),
  timeout: timeout.nullable(),
  keep: options({ done: keepFor, cancelled: keepFor, dead: keepFor }).nullable(),
  loneLosses: attempts.nullable(),
  sticky: z.boolean().nullable(),
});

export function readQueueConfig(given: unknown): Omit<ConfigureRequest, 'queue'> {
  const { attempts, backoff, timeout, keep, loneLosses, sticky } = check(queueConfig, given, 'configure()');
  const keeps = keep === null ? { done: null, cancelled: null, dead: null } : keep;
  const settings: Resettable<QueueSettings> = {
    attempts,
    ...flattenBackoff(backoff === null ? { delay: null, factor: null, max: null } : backoff),
    timeoutMs: timeout,
    keepDoneMs: keeps?.done,
    keepCancelledMs: keeps?.cancelled,
    keepDeadMs: keeps?.dead,
    loneLosses,
    sticky,
  };
  const entries = Object.entries(present(settings));
  return {
    set: Object.fromEntries(entries.filter(([, value]) => value !== null)),
    reset: entries.filter(([, value]) => value === null).map(([name]) => name),
  };
}

function flattenBackoff<T>(backoff: { delay?: T; factor?: T; max?: T } | undefined) {
  return { backoffDelayMs: backoff?.delay, backoffFactor: backoff?.factor, backoffMaxMs: backoff?.max };
}

const closeOptions = options({ grace: duration });

export function readGrace(given: unknown): number {
  return check(closeOptions, given ?? {}, 'close()').grace ?? 8000;
}

const isSchema = (value: unknown) => typeof (value as StandardSchemaV1)?.['~standard']?.validate === 'function';

export const queueOptions = options({
  schema: z.custom<StandardSchemaV1>(isSchema, 'expected a Standard Schema, such as one from Zod or Valibot'),
});
export const workOptions = options({ concurrency: wholeNumber(1, limits.maxConcurrency) });
export const waitOptions = options({ timeout: duration, signal });
export const listOptions = options({ state: oneOf(jobStates), signal });
