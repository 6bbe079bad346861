import type { StandardSchemaV1 } from '@standard-schema/spec';
import { PendingFiles } from '../../blobs/client/pending-files.js';
import type { SqlClient } from '../../db/connect.js';
import { demand, WaybillError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { check } from '../../support/options.js';
import { checkSize, encodePayload, weightOf } from '../../support/payload.js';
import type { AddRequest, AddResponse, NewJob } from '../messages.js';
import { type Fields, readAddOptions, txOptions } from './add-options.js';
import { parsePayload } from './schema.js';
import type { Session } from './session.js';
import { traceAdd } from './tracing.js';

export interface Destination {
  queue: string;
  schema: StandardSchemaV1 | undefined;
}

/** The jobs of one call, which are checked together and stored whole or not at all. */
export class BulkAdd {
  readonly items: { data: unknown }[];
  readonly jobs: NewJob[] = [];
  /** The same jobs, in runs of one queue. */
  readonly parts: (AddRequest & Destination)[] = [];
  readonly #session: Session;
  /** Names the call, as in `addMany()`. */
  readonly #where: string;
  readonly #pendingFiles = new PendingFiles();
  #tx: SqlClient | undefined;
  #weight = 0;
  #inputs = 0;

  constructor(session: Session, where: string, items: unknown, options: unknown) {
    this.#session = session;
    this.#where = where;
    this.items = checkItems(items, where);
    if (options !== undefined) this.#tx = check(txOptions, options, `${where} takes its other options in each item`).tx;
  }

  add({ queue, schema }: Destination, item: { data: unknown }): NewJob {
    const index = this.jobs.length;
    const job = toJob(this.#session.mintId(), item.data, `The payload of item ${index}`);
    if (Object.keys(item).length > 1) {
      const { data: _, ...options } = item;
      const where = `${this.#where}, item ${index}`;
      const tx = applyOptions(job, readAddOptions(options, where), this.#pendingFiles, where);
      if (tx && this.#tx && tx !== this.#tx)
        demand(false, `${this.#where} is one transaction, so give its jobs one tx`);
      this.#tx ??= tx;
      this.#inputs += job.after?.ids.length ?? 0;
    }

    this.#weight += weightOf(job);
    if (this.#weight > limits.maxBytesPerAdd) {
      checkSize(this.#weight, `The total of the payloads in one ${this.#where}`, limits.maxBytesPerAdd);
    }
    if (this.#inputs > limits.maxInputsPerAdd) {
      throw new WaybillError(
        'TOO_LARGE',
        `${this.#where} takes up to ${limits.maxInputsPerAdd} ids in all its afters.`,
      );
    }
    const last = this.parts.at(-1);
    if (last?.queue === queue && last.schema === schema) last.jobs.push(job);
    else this.parts.push({ queue, schema, jobs: [job] });
    this.jobs.push(job);
    return job;
  }

  async checkSchemas(): Promise<void> {
    let first = 0;
    for (const { schema, jobs } of this.parts) {
      if (schema)
        for (const [at, job] of jobs.entries()) await parsePayload(schema, job, `The payload of item ${first + at}`);
      first += jobs.length;
    }
  }

  /** Stores the jobs by `store`, unless they have a `tx`. `label` names them in a trace. */
  async send(label: string, store: (parts: AddRequest[]) => Promise<string[]>): Promise<string[]> {
    const tx = this.#tx;
    const parts = this.parts.map(({ queue, jobs }) => ({ queue, jobs }));
    if (parts.length === 0) return [];
    const add = async () => (tx ? idsOf(this.jobs, await this.#session.addWithin(tx, parts)) : store(parts));
    return traceAdd(label, this.jobs, () => this.#pendingFiles.send(this.#session, add));
  }
}

export function toJob(id: string, data: unknown, what: string): NewJob {
  const { json, bytes } = encodePayload(data, what);
  return json === undefined ? { id, bytes } : { id, json };
}

/** Gives back `tx`, which says how a job is stored, and is no part of it. */
export function applyOptions(
  job: NewJob & Fields,
  fields: Fields,
  pendingFiles: PendingFiles,
  where: string,
): SqlClient | undefined {
  const { tx, sources } = Object.assign(job, fields);
  if (tx) delete job.tx;
  if (sources !== undefined) {
    delete job.sources;
    job.files = pendingFiles.add(sources, where);
  }
  return tx;
}

export function idsOf(jobs: NewJob[], { ids }: AddResponse): string[] {
  return ids.length > 0 ? ids : jobs.map(({ id }) => id);
}

function checkItems(items: unknown, where: string): { data: unknown }[] {
  if (!Array.isArray(items)) {
    throw new WaybillError('INVALID_ARGUMENT', `${where} takes an array of { data, ...options }, not ${quote(items)}.`);
  }
  if (items.length > limits.maxJobsPerAdd) {
    throw new WaybillError(
      'TOO_LARGE',
      `${where} takes up to ${limits.maxJobsPerAdd} jobs, not ${items.length}. Add them in several calls.`,
    );
  }
  const bad = items.findIndex((item) => typeof item !== 'object' || item === null || !('data' in item));
  if (bad < 0) return items;
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `${where}: item ${bad} is ${quote(items[bad])}. Each must be { data, ...options }.`,
  );
}
