import { type JobRecord, type JobState, type Queue, WaybillError } from '../index.js';
import { unknownJobError } from '../queue/errors.js';
import type { Action } from '../queue/states.js';
import { formatBytes } from '../support/limits.js';
import { check, wholeNumber } from '../support/options.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { countOf, print, printList, shorten, toJson, warn } from './terminal.js';

interface JobsFlags extends SharedFlags {
  state?: JobState;
  limit?: number;
}

const defaultTableLimit = 100;
const pastTense = { retry: 'Retried', cancel: 'Cancelled', purge: 'Purged' };

function withQueue(name: string, flags: SharedFlags, use: (queue: Queue) => Promise<void>): Promise<void> {
  return withWaybill(flags, briefly, (waybill) => use(waybill.queue(name)));
}

export function list(name: string, flags: JobsFlags): Promise<void> {
  const most = Number.MAX_SAFE_INTEGER;
  const limit = check(wholeNumber(1, most), flags.limit ?? (flags.json ? most : defaultTableLimit), '--limit');
  return withQueue(name, flags, (queue) => {
    const jobs = upTo(limit, queue.list({ state: flags.state }), !flags.json);
    return printList(flags, jobs, ['id', 'state', 'attempt', 'data', 'error'], toRow, 'No jobs.');
  });
}

export function show(name: string, id: string, flags: SharedFlags): Promise<void> {
  return withQueue(name, flags, async (queue) => {
    const job = await queue.get(id);
    if (!job) throw unknownJobError(name, id);
    await print(flags.json ? toJson(job) : describe(job));
  });
}

export function change(action: Action, name: string, id: string | undefined, flags: JobsFlags): Promise<void> {
  const { state } = flags;
  if ((id === undefined) === (state === undefined)) {
    throw new WaybillError('INVALID_ARGUMENT', `Give either a job's id or --state, to say what to ${action}.`);
  }
  return withQueue(name, flags, async (queue) => {
    const apply = queue[action] as (which: unknown) => Promise<boolean | number>;
    const changed = Number(await apply.call(queue, id ?? { state }));
    if (id !== undefined && changed === 0) {
      throw new Error(`Can't ${action} job ${id}: it is ${(await queue.get(id))?.state ?? 'gone'}.`);
    }
    await print(flags.json ? toJson({ changed }) : `${pastTense[action]} ${countOf(changed, 'job')}.`);
  });
}

async function* upTo(limit: number, jobs: AsyncIterable<JobRecord>, sayIfMore: boolean): AsyncIterable<JobRecord> {
  let count = 0;
  for await (const job of jobs) {
    if (count++ < limit) yield job;
    else {
      if (sayIfMore) warn(`Showing the first ${countOf(limit, 'job')}. --limit shows more.`);
      return;
    }
  }
}

function toRow({ id, state, attempt, data, error }: JobRecord) {
  return [id, state, attempt, shorten(toJson(data)), shorten(error?.message.split('\n')[0] ?? '')];
}

function describe({ error: _, errors, logs, files, data, result, progress, ...facts }: JobRecord): string {
  const values = Object.entries({ data, progress, result }).map(([name, value]) => [
    name,
    value === undefined ? undefined : toJson(value),
  ]);
  const attached = Object.entries(files).map(([name, { id, size }]) => [
    'file',
    `${name}  ${formatBytes(size)}  ${id}`,
  ]);
  const fields = [...Object.entries(facts), ...values, ...attached]
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${String(name).padEnd(12)}${value instanceof Date ? value.toISOString() : value}`);
  const failures = errors.map(({ attempt, at, name, message, stack }) => {
    const text = stack?.includes(message) ? stack : [`${name}: ${message}`, stack].filter(Boolean).join('\n');
    return `\nAttempt ${attempt} failed at ${at.toISOString()}:\n${text}`;
  });
  const lines = logs.map(({ at, text }, index) => `${index === 0 ? '\nLog:\n' : ''}${at.toISOString()}  ${text}`);
  return [...fields, ...lines, ...failures].join('\n');
}
