import type { StandardSchemaV1 } from '@standard-schema/spec';
import { PendingFiles } from '../../blobs/client/pending-files.js';
import { Batcher } from '../../support/batcher.js';
import { WaybillError } from '../../support/errors.js';
import { batchLimits } from '../../support/limits.js';
import { weightOf } from '../../support/payload.js';
import type { NewJob } from '../messages.js';
import { readAddOptions } from './add-options.js';
import { applyOptions, BulkAdd, idsOf, toJob } from './bulk-add.js';
import { parsePayload } from './schema.js';
import type { Session } from './session.js';
import { traceAdd } from './tracing.js';

const nameFirstHint = 'A job has no name here: call add(data, options), and use one queue for each kind of job.';

/** A heavier call may reach a server by a stream of its own, where a later and lighter one can overtake it. */
const maxLightWeight = 256 * 1024;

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
      const pendingFiles = new PendingFiles();
      const tx = applyOptions(job, readOptionsOf(data, options), pendingFiles, 'add()');
      const parts = [{ queue: this.queue, jobs: [job] }];
      const store = tx ? async () => idsOf([job], await this.#session.addWithin(tx, parts))[0] as string : send;
      send = job.files ? () => this.#track(pendingFiles.send(this.#session, store)) : store;
    }
    if (!this.schema) return traceAdd(this.queue, [job], send);
    return parsePayload(this.schema, job, 'The payload').then(() => traceAdd(this.queue, [job], send));
  }

  async addMany(items: unknown, options: unknown): Promise<string[]> {
    const bulkAdd = new BulkAdd(this.#session, 'addMany()', items, options);
    for (const item of bulkAdd.items) bulkAdd.add(this, item);
    if (this.schema) await bulkAdd.checkSchemas();

    this.#singles.flush();
    return this.#track(bulkAdd.send(this.queue, () => this.#store(bulkAdd.jobs)));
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
    const sending = this.#track(this.#hold?.then(send) ?? send());
    if (mustArriveFirst(jobs)) this.holdUntil(sending);
    const response = await sending;
    this.merged += response.ids.filter((id, index) => id !== jobs[index]?.id).length;
    return idsOf(jobs, response);
  }

  #track<Result>(sending: Promise<Result>): Promise<Result> {
    this.#sending.add(sending);
    return sending.finally(() => this.#sending.delete(sending));
  }
}

/** Only the order of a key's jobs is worth making later adds wait. */
function mustArriveFirst(jobs: NewJob[]): boolean {
  if (!jobs.some(({ key }) => key !== undefined)) return false;
  return jobs.length > batchLimits.items || jobs.reduce((sum, job) => sum + weightOf(job), 0) > maxLightWeight;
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
