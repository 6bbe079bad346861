import type { Source } from '../../blobs/client/source.js';
import type { SqlClient } from '../../db/connect.js';
import { type Duration, parseDuration } from '../../support/duration.js';
import { demand } from '../../support/errors.js';
import { isId } from '../../support/ids.js';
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
  wholeNumber,
} from '../../support/options.js';
import { z } from '../../support/zod.js';
import type { NewJob as NewJobMessage, RunSettings } from '../messages.js';

export interface Backoff {
  /** The wait after the first attempt. Default 5 s. */
  delay?: Duration;
  /** Each wait is this many times the last. Default 4. */
  factor?: number;
  /** The longest wait. Default 1 h. */
  max?: Duration;
}

/** What an added job and a scheduled one can both set. */
export interface RunOptions {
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

export interface TxOptions {
  /** On PostgreSQL, a client inside a transaction. The job exists only if that commits. */
  tx?: SqlClient;
}

export interface AddOptions extends RunOptions, TxOptions {
  /** Don't start for this long. */
  delay?: Duration;
  /** Don't start before this time: a Date, milliseconds since 1970, or ISO text with a zone. */
  runAt?: Date | number | string;
  /** Unless it has started within this long, or by this time, it is dead. */
  startBy?: Duration | Date;
  /** Gives the id of the last job added with this `id`, while that is open and `for` so long after. Default 0. */
  dedupe?: { id: string; for?: Duration };
  /** Waits for `delay`, and is replaced by any job that is added with this `id` before it starts. */
  debounce?: { id: string; delay: Duration };
  /** The jobs that must be done first, of any queue. Their results are its `inputs`. */
  after?: readonly string[];
  /** What it does if one of those is dead or cancelled. Default `'fail'`. */
  onInputFailure?: 'fail' | 'continue';
  /** By name. They are stored first, and stay for as long as the job's record does. */
  files?: Record<string, Source>;
}

export interface NewJob<Input> extends AddOptions {
  data: Input;
}

const isoTime = z.iso.datetime({ offset: true }).or(z.iso.datetime({ offset: true, precision: -1 }));
const aTime = "a Date, milliseconds since 1970, or text such as '2030-01-31T09:00:00Z'";
/** As a duration this is 31 years, and as a time it is 2001. */
const leastTimeMs = 1e12;

function readTime(value: unknown): number | undefined {
  const date = typeof value === 'string' && isoTime.safeParse(value).success ? new Date(value) : value;
  const ms = date instanceof Date ? date.getTime() : date;
  return typeof ms === 'number' && ms >= 0 && ms <= limits.lastTime ? Math.ceil(ms) : undefined;
}

export const durationOrTime = readAs(`a duration such as '90s', or ${aTime}`, (value) => {
  const inMs = typeof value === 'number' && value >= leastTimeMs ? undefined : parseDuration(value);
  const at = inMs === undefined ? readTime(value) : undefined;
  return (inMs ?? at) === undefined ? undefined : { inMs, at };
});

export const attempts = wholeNumber(1, maxInt32);
export const factor = z.number().min(1);
export const timeout = duration.refine((ms) => ms !== 0, 'expected a duration above zero; for no limit, leave it out');

export const runShape = {
  priority: wholeNumber(-maxInt32, maxInt32),
  attempts,
  backoff: options({ delay: duration, factor, max: duration }),
  timeout,
  key: keyText,
};

const tx = z.custom<SqlClient>(
  (value) => typeof (value as SqlClient | null)?.query === 'function',
  'expected a pg client, or anything with its query()',
);

const ids = readAs(`an array of up to ${limits.maxJobsPerAdd} job ids`, (value) => {
  const given = Array.isArray(value) && value.length <= limits.maxJobsPerAdd ? Array.from(value) : [undefined];
  const lowerCase = given.map((id) => (typeof id === 'string' ? id.toLowerCase() : ''));
  return lowerCase.every(isId) ? lowerCase : undefined;
});

const addShape = {
  delay: duration,
  runAt: readAs(aTime, readTime),
  startBy: durationOrTime,
  ...runShape,
  dedupe: options({ id: keyText, for: durationOrForever }).required({ id: true }),
  debounce: options({ id: keyText, delay: duration }).required(),
  after: ids,
  onInputFailure: oneOf(['fail', 'continue']),
  files: z.unknown(),
  tx,
};

const addOptions = options(addShape);

export const txOptions = options({ tx });

type Name = keyof typeof addShape;
/** `sources` are its files, as they were given. */
export type Fields = Omit<NewJobMessage, 'id'> & TxOptions & { sources?: unknown };

/** The fields of a new job that each option decides. */
const fieldsOf: { [Each in Name]: (value: z.output<(typeof addShape)[Each]>, settings?: RunSettings) => Fields } = {
  delay: (delayMs) => ({ delayMs }),
  runAt: (runAt) => ({ runAt }),
  startBy: ({ inMs, at }) => (at === undefined ? { startWithinMs: inMs } : { startBy: at }),
  priority: (priority) => ({ priority }),
  attempts: (attempts, settings) => ({ settings: { ...settings, attempts } }),
  backoff: (backoff, settings) => ({ settings: { ...settings, ...present(flattenBackoff(backoff)) } }),
  timeout: (timeoutMs, settings) => ({ settings: { ...settings, timeoutMs } }),
  key: (key) => ({ key }),
  dedupe: ({ id, for: dedupeForMs }) => (dedupeForMs ? { dedupe: id, dedupeForMs } : { dedupe: id }),
  debounce: ({ id, delay }) => ({ debounce: id, delayMs: delay }),
  after: (ids) => (ids.length > 0 ? { after: { ids } } : {}),
  onInputFailure: (choice, settings) => ({ settings: { ...settings, carryOn: choice === 'continue' } }),
  files: (sources) => ({ sources }),
  tx: (tx) => ({ tx }),
};

/** It checks only the options given, since checking all that might be takes as long as storing the job. */
export function readAddOptions(given: unknown, where: string): Fields {
  if (typeof given !== 'object' || given === null || Array.isArray(given)) check(addOptions, given, where);
  const all = given as AddOptions;
  const fields: Fields = {};
  for (const name of Object.keys(all) as Name[]) {
    if (all[name] === undefined && Object.hasOwn(addShape, name)) continue;
    const read = Object.hasOwn(addShape, name) ? addShape[name].safeParse(all[name]) : undefined;
    if (read?.success) Object.assign(fields, fieldsOf[name](read.data as never, fields.settings));
    else check(addOptions, given, where);
  }

  const { delay, runAt, debounce, dedupe, after } = all;
  if (delay !== undefined && runAt !== undefined) demand(false, `${where}: give delay or runAt, not both`);
  if (debounce && (delay ?? runAt ?? dedupe ?? after) !== undefined) {
    demand(false, `${where}: debounce goes with none of delay, runAt, dedupe and after`);
  }
  return fields;
}

export function flattenBackoff<T>(backoff: { delay?: T; factor?: T; max?: T } | undefined) {
  return { backoffDelayMs: backoff?.delay, backoffFactor: backoff?.factor, backoffMaxMs: backoff?.max };
}
