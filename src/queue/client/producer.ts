import type { StandardSchemaV1 } from '@standard-schema/spec';
import { Batcher } from '../../support/batcher.js';
import { WaybillError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { checkSize, encodePayload, weightOf } from '../../support/payload.js';
import type { NewJob } from '../messages.js';
import { readAddOptions } from './options.js';
import { parsePayload } from './schema.js';
import type { Session } from './session.js';

const nameFirstHint = 'A job has no name here: call add(data, options), and use one queue for each kind of job.';

/** Checks new jobs and sends them. The single adds of one tick travel as one call. */
export class Producer {
  readonly #session: Session;
  readonly #queue: string;
  readonly #schema: StandardSchemaV1 | undefined;
  readonly #sending = new Set<Promise<unknown>>();
  readonly #singles = new Batcher<NewJob, string>((jobs) => this.#store(jobs), weightOf);

  constructor(session: Session, queue: string, schema: StandardSchemaV1 | undefined) {
    this.#session = session;
    this.#queue = queue;
    this.#schema = schema;
  }

  add(data: unknown, options: unknown, extra: unknown): Promise<string> {
    if (extra !== undefined) throw new WaybillError('INVALID_ARGUMENT', `add() takes two arguments. ${nameFirstHint}`);
    const job = this.#toJob(data, 'The payload');
    if (options !== undefined) Object.assign(job, readOptionsOf(data, options));
    if (!this.#schema) return this.#singles.submit(job);
    return parsePayload(this.#schema, job, 'The payload').then(() => this.#singles.submit(job));
  }

  async addMany(items: unknown, extra: unknown): Promise<string[]> {
    if (extra !== undefined) throw new WaybillError('INVALID_ARGUMENT', 'addMany() takes its options in each item.');
    const jobs: NewJob[] = [];
    let weight = 0;
    for (const item of checkItems(items)) {
      const job = this.#readItem(item, jobs.length);
      weight += weightOf(job);
      checkSize(weight, 'The total of the payloads in one addMany()', limits.maxBytesPerAdd);
      jobs.push(job);
    }
    if (this.#schema) {
      for (const [index, job] of jobs.entries()) await parsePayload(this.#schema, job, `The payload of item ${index}`);
    }

    this.#singles.flush();
    return jobs.length > 0 ? this.#store(jobs) : [];
  }

  /** Resolves once the adds made so far have been answered, well or badly. */
  async settled(): Promise<void> {
    this.#singles.flush();
    await Promise.allSettled(this.#sending);
  }

  async #store(jobs: NewJob[]): Promise<string[]> {
    const sending = this.#session.queues.add({ queue: this.#queue, jobs }).finally(() => this.#sending.delete(sending));
    this.#sending.add(sending);
    await sending;
    return jobs.map(({ id }) => id);
  }

  #readItem(item: unknown, index: number): NewJob {
    if (typeof item !== 'object' || item === null || !('data' in item)) {
      throw new WaybillError(
        'INVALID_ARGUMENT',
        `addMany(): item ${index} is ${quote(item)}. Each must be { data, ...options }.`,
      );
    }
    const job = this.#toJob(item.data, `The payload of item ${index}`);
    if (Object.keys(item).length === 1) return job;
    const { data: _, ...options } = item;
    return Object.assign(job, readAddOptions(options, `addMany(), item ${index}`));
  }

  #toJob(data: unknown, what: string): NewJob {
    const { json, bytes } = encodePayload(data, what);
    const id = this.#session.mintId();
    return json === undefined ? { id, bytes } : { id, json };
  }
}

function readOptionsOf(data: unknown, options: unknown) {
  try {
    return readAddOptions(options, 'add()');
  } catch (error) {
    // Other queues take a name first, which puts the payload where our options go.
    if (typeof data !== 'string') throw error;
    throw new WaybillError('INVALID_ARGUMENT', `${(error as Error).message} ${nameFirstHint}`);
  }
}

function checkItems(items: unknown): unknown[] {
  if (!Array.isArray(items)) {
    throw new WaybillError(
      'INVALID_ARGUMENT',
      `addMany() takes an array of { data, ...options }, not ${quote(items)}.`,
    );
  }
  if (items.length <= limits.maxJobsPerAdd) return items;
  throw new WaybillError(
    'TOO_LARGE',
    `addMany() takes up to ${limits.maxJobsPerAdd} jobs, not ${items.length}. Add them in several calls.`,
  );
}
