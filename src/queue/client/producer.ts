import type { StandardSchemaV1 } from '@standard-schema/spec';
import { Enclosures } from '../../blobs/client/enclosures.js';
import { Batcher } from '../../support/batcher.js';
import { WaybillError } from '../../support/errors.js';
import { weightOf } from '../../support/payload.js';
import type { NewJob } from '../messages.js';
import { readAddOptions } from './add-options.js';
import { applyOptions, Consignment, idsOf, toJob } from './consignment.js';
import { parsePayload } from './schema.js';
import type { Session } from './session.js';
import { traceAdd } from './tracing.js';

const nameFirstHint = 'A job has no name here: call add(data, options), and use one queue for each kind of job.';

/** Checks one queue's new jobs and sends them. The single adds of one tick travel as one call. */
export class Producer {
  readonly queue: string;
  readonly schema: StandardSchemaV1 | undefined;
  /** How many jobs were not stored, because a stored one stood for them. */
  merged = 0;
  readonly #session: Session;
  readonly #sending = new Set<Promise<unknown>>();
  readonly #singles = new Batcher<NewJob, string>((jobs) => this.#store(jobs), weightOf);
  #hold: Promise<unknown> | undefined;

  constructor(session: Session, queue: string, schema: StandardSchemaV1 | undefined) {
    this.#session = session;
    this.queue = queue;
    this.schema = schema;
  }

  add(data: unknown, options: unknown, extra: unknown): Promise<string> {
    if (extra !== undefined) throw new WaybillError('INVALID_ARGUMENT', `add() takes two arguments. ${nameFirstHint}`);
    const job = toJob(this.#session.mintId(), data, 'The payload');
    let send = () => this.#singles.submit(job);
    if (options !== undefined) {
      const enclosures = new Enclosures();
      const tx = applyOptions(job, readOptionsOf(data, options), enclosures, 'add()');
      const parts = [{ queue: this.queue, jobs: [job] }];
      const store = tx ? async () => idsOf([job], await this.#session.addWithin(tx, parts))[0] as string : send;
      send = job.files ? () => this.#track(enclosures.send(this.#session, store)) : store;
    }
    if (!this.schema) return traceAdd(this.queue, [job], send);
    return parsePayload(this.schema, job, 'The payload').then(() => traceAdd(this.queue, [job], send));
  }

  async addMany(items: unknown, options: unknown): Promise<string[]> {
    const consignment = new Consignment(this.#session, 'addMany()', items, options);
    for (const item of consignment.items) consignment.add(this, item);
    if (this.schema) await consignment.checkSchemas();

    this.#singles.flush();
    return this.#track(consignment.send(this.queue, () => this.#store(consignment.jobs)));
  }

  /** Keeps adds back until `ready` has settled. */
  holdUntil(ready: Promise<unknown>): void {
    const hold = Promise.allSettled([this.#hold, ready]).then(() => {
      if (this.#hold === hold) this.#hold = undefined;
    });
    this.#hold = hold;
  }

  /** Resolves once the adds made so far have been answered, well or badly. */
  async settled(): Promise<void> {
    this.#singles.flush();
    await Promise.allSettled(this.#sending);
  }

  async #store(jobs: NewJob[]): Promise<string[]> {
    const send = () => this.#session.queues.add({ queue: this.queue, jobs });
    const response = await this.#track(this.#hold?.then(send) ?? send());
    this.merged += response.ids.filter((id, index) => id !== jobs[index]?.id).length;
    return idsOf(jobs, response);
  }

  #track<Result>(sending: Promise<Result>): Promise<Result> {
    this.#sending.add(sending);
    return sending.finally(() => this.#sending.delete(sending));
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
