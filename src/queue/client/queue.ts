import type { StandardSchemaV1 } from '@standard-schema/spec';
import { abortError, WaybillError } from '../../support/errors.js';
import { isId } from '../../support/ids.js';
import { outlastOutages } from '../../support/insist.js';
import { checkKey, checkName, quote } from '../../support/names.js';
import { check, oneOf, options, signalOption } from '../../support/options.js';
import { pages } from '../../support/pages.js';
import { withTimeout } from '../../support/signals.js';
import { unknownJobError } from '../errors.js';
import type { ScheduleMessage } from '../messages.js';
import { type Action, actionStates, type JobState, jobStates } from '../states.js';
import type { AddOptions, NewJob, TxOptions } from './add-options.js';
import { QueueEvents } from './events.js';
import type { BatchHandler, Handler } from './job.js';
import {
  type BatchOptions,
  batchOptions,
  defaultBatchSize,
  listOptions,
  type QueueConfig,
  queueOptions,
  readQueueConfig,
  type WaitOptions,
  type WorkOptions,
  waitOptions,
  workOptions,
} from './options.js';
import { Producer } from './producer.js';
import { type JobCounts, type JobRecord, toRecord, toStats } from './records.js';
import { readSchedule, type ScheduleOptions, type ScheduleRecord, toScheduleRecord } from './schedules.js';
import type { Session } from './session.js';
import type { Worker } from './worker.js';
import type { Workers } from './workers.js';

type StateFor<Of extends Action> = { state: (typeof actionStates)[Of][number] };

/** `Input` is what `add` takes, and `Output` what the handler returns. `Data` is what a schema makes of `Input`. */
export class Queue<Input = unknown, Output = unknown, Data = Input> {
  readonly name: string;
  readonly #session: Session;
  readonly #workers: Workers;
  readonly #schema: StandardSchemaV1 | undefined;
  readonly #producer: Producer;

  /** @internal */
  constructor(session: Session, workers: Workers, name: unknown, given: unknown) {
    this.name = checkName('queue', name);
    this.#session = session;
    this.#workers = workers;
    this.#schema = given === undefined ? undefined : check(queueOptions, given, 'queue()').schema;
    this.#producer = new Producer(session, this.name, this.#schema);
  }

  /** @internal */
  static producerOf(queue: Queue): Producer {
    return queue.#producer;
  }

  /** Stores a job, and gives its id once it is on disk. `data` is JSON or a Uint8Array. */
  add(data: Input, options?: AddOptions): Promise<string>;
  add(data: Input, options?: AddOptions, extra?: unknown): Promise<string> {
    return this.#session.gate.pass(() => this.#producer.add(data, options, extra));
  }

  /** Stores all of the jobs or none, and gives their ids in the same order. */
  addMany(jobs: readonly NewJob<Input>[], options?: TxOptions): Promise<string[]> {
    return this.#session.gate.pass(() => this.#producer.addMany(jobs, options));
  }

  /** Runs this queue's jobs until the worker is closed. A job is done when `handler` returns. */
  work(handler: Handler<Data, Output>, options?: WorkOptions): Worker {
    checkHandler(handler, 'work()');
    const { concurrency = 1 } = check(workOptions, options ?? {}, 'work()');
    return this.#workers.start({ queue: this.name, handler: handler as Handler, schema: this.#schema, concurrency });
  }

  /** Like `work`, for a handler that takes many jobs at once. If it throws they all fail, and `job.fail` fails one. */
  workBatch(handler: BatchHandler<Data, Output>, options?: BatchOptions): Worker {
    checkHandler(handler, 'workBatch()');
    const { size = defaultBatchSize, wait = 0, concurrency = 1 } = check(batchOptions, options ?? {}, 'workBatch()');
    const batching = { handler: handler as BatchHandler, size, waitMs: wait, concurrency };
    return this.#workers.start({
      queue: this.name,
      handler: batching,
      schema: this.#schema,
      concurrency: size * concurrency,
    });
  }

  get(id: string): Promise<JobRecord<Input, Output> | undefined> {
    return this.#session.gate.pass(async () => {
      const request = this.#requestFor(id);
      const job = request && (await this.#session.queues.get(request)).job;
      return job && toRecord<Input, Output>(job, this.#session.files);
    });
  }

  /** The job's result, once it is done. Rejects if it is dead, cancelled or unknown. */
  async waitForResult(id: string, options?: WaitOptions): Promise<Output> {
    const request = this.#requestFor(id);
    if (!request) throw unknownJobError(this.name, id);
    const { job } = await this.#wait('waitForResult()', options, (signal) =>
      this.#session.queues.awaitEnd(request, { signal }),
    );
    if (!job) throw unknownJobError(this.name, id);

    const { state, result, error } = toRecord<Input, Output>(job, this.#session.files);
    if (state === 'done') return result as Output;
    if (state === 'cancelled')
      throw new WaybillError('JOB_CANCELLED', `Job ${id} was cancelled. retry() runs it again.`);
    throw new WaybillError('JOB_DEAD', `Job ${id} is dead, until retry() is called: ${error?.message}`, {
      cause: error,
    });
  }

  /** Resolves once every job has ended, retries too, but for those whose own delay is still ahead. */
  async drained(options?: WaitOptions): Promise<void> {
    await this.#wait('drained()', options, (signal) =>
      this.#producer.settled().then(() => this.#session.queues.awaitDrained({ queue: this.name }, { signal })),
    );
  }

  async counts(): Promise<JobCounts> {
    return (await this.#describe()).counts;
  }

  async isPaused(): Promise<boolean> {
    return (await this.#describe()).paused;
  }

  /**
   * The jobs in one state, or in each state in turn: open jobs in the order that they will run, and
   * ended ones oldest first. A job that changes state meanwhile may be seen twice, or not at all.
   */
  async *list(options?: { state?: JobState; signal?: AbortSignal }): AsyncIterable<JobRecord<Input, Output>> {
    const { state: only, signal } = check(listOptions, options ?? {}, 'list()');
    for (const state of only ? [only] : jobStates) {
      let after: number[] = [];
      do {
        if (signal?.aborted) throw abortError(signal);
        const page = await this.#session.gate.pass(() => this.#session.queues.list({ queue: this.name, state, after }));
        for (const job of page.jobs) yield toRecord(job, this.#session.files);
        after = page.next;
      } while (after.length > 0);
    }
  }

  /** Every change of state from now on, in any process. */
  events(options?: { signal?: AbortSignal }): QueueEvents {
    const events = new QueueEvents(this.#session, this.name, check(signalOption, options ?? {}, 'events()').signal);
    this.#producer.holdUntil(events.ready);
    return events;
  }

  /** Stores a schedule, in place of any with this name. Every process may define it at start-up. */
  schedule(name: string, options: ScheduleOptions<Input>): Promise<{ nextAt: Date }> {
    return this.#session.gate.pass(async () => {
      const request = { queue: this.name, ...(await readSchedule(name, options, this.#schema)) };
      return { nextAt: new Date((await this.#session.schedules.set(request)).nextAt) };
    });
  }

  /** In name order. */
  schedules(): Promise<ScheduleRecord<Input>[]> {
    return this.#session.gate.pass(async () => {
      const read = async (last?: ScheduleMessage) =>
        (await this.#session.schedules.list({ queue: this.name, afterName: last?.name ?? '' })).schedules;
      const all: ScheduleRecord<Input>[] = [];
      for await (const page of pages(read)) all.push(...page.map(toScheduleRecord<Input>));
      return all;
    });
  }

  /** False if there was no such schedule. The jobs that it has added stay. */
  unschedule(name: string): Promise<boolean> {
    return this.#session.gate.pass(async () => {
      const request = { queue: this.name, name: checkKey('schedule name', name) };
      return (await this.#session.schedules.delete(request)).changed > 0;
    });
  }

  /** Lets a dedupe id be added again before its window has ended. False if it was free already. */
  releaseDedupe(id: string): Promise<boolean> {
    return this.#session.gate.pass(async () => {
      const request = { queue: this.name, dedupe: checkKey('dedupe id', id) };
      return (await this.#session.queues.releaseDedupe(request)).changed > 0;
    });
  }

  /** Ends a job, and aborts its signal if it is running. False if it had ended already. */
  cancel(id: string): Promise<boolean>;
  /** Cancels the jobs in one state, and gives their number. */
  cancel(jobs: StateFor<'cancel'>): Promise<number>;
  cancel(which: unknown): Promise<boolean | number> {
    return this.#manage('cancel', which);
  }

  /** Runs a dead or cancelled job again with all its attempts, or a delayed one now. False for any other. */
  retry(id: string): Promise<boolean>;
  /** Retries the jobs in one state, and gives their number. */
  retry(jobs: StateFor<'retry'>): Promise<number>;
  retry(which: unknown): Promise<boolean | number> {
    return this.#manage('retry', which);
  }

  /** Deletes a job. False if it is running, or if a job has yet to use its result. */
  purge(id: string): Promise<boolean>;
  /** Deletes the jobs in one state, and gives their number. */
  purge(jobs: StateFor<'purge'>): Promise<number>;
  purge(which: unknown): Promise<boolean | number> {
    return this.#manage('purge', which);
  }

  /** Stops every worker from starting this queue's jobs. Running jobs go on, and adds are still taken. */
  pause(): Promise<void> {
    return this.#configure(() => ({ set: { paused: true }, reset: [] }));
  }

  resume(): Promise<void> {
    return this.#configure(() => ({ reset: ['paused'] }));
  }

  /** Stores settings for every job of this queue that didn't set its own, whenever it was added. */
  configure(config: QueueConfig): Promise<void> {
    return this.#configure(() => readQueueConfig(config));
  }

  #configure(read: () => ReturnType<typeof readQueueConfig>): Promise<void> {
    return this.#session.gate.pass(async () => {
      await this.#session.queues.configure({ queue: this.name, ...read() });
    });
  }

  #describe() {
    return this.#session.gate.pass(async () => toStats(await this.#session.queues.describe({ queue: this.name })));
  }

  /** Undefined for text that can't be any job's id. */
  #requestFor(id: unknown) {
    if (typeof id !== 'string') {
      throw new WaybillError('INVALID_ARGUMENT', `A job's id is the string that add() resolves to, not ${quote(id)}.`);
    }
    const lowerCase = id.toLowerCase();
    return isId(lowerCase) ? { queue: this.name, id: lowerCase } : undefined;
  }

  #manage(action: Action, which: unknown): Promise<boolean | number> {
    return this.#session.gate.pass(async () => {
      if (typeof which === 'string') {
        const request = this.#requestFor(which);
        if (!request) throw unknownJobError(this.name, which);
        return (await this.#session.queues[action](request)).changed > 0;
      }
      const selection = options({ state: oneOf(actionStates[action]) }).required();
      const { state } = check(selection, which, `${action}() takes an id or { state }`);
      return (await this.#session.queues[action]({ queue: this.name, state })).changed;
    });
  }

  /** A wait outlasts any outage. It doesn't hold up `close`, which rejects it. */
  #wait<T>(where: string, given: unknown, call: (signal: AbortSignal | undefined) => Promise<T>): Promise<T> {
    const { timeout, signal } = given === undefined ? {} : check(waitOptions, given, where);
    this.#session.gate.check();
    const persist = (until: AbortSignal | undefined) => outlastOutages(() => call(until), until);
    if (timeout === undefined) return persist(signal);
    const reason = () =>
      new WaybillError('TIMEOUT', `${where} gave up after ${timeout} ms. The jobs go on: check that a worker runs.`);
    return withTimeout({ timeoutMs: timeout, signal, reason }, persist);
  }
}

function checkHandler(handler: unknown, where: string): void {
  if (typeof handler === 'function') return;
  throw new WaybillError('INVALID_ARGUMENT', `${where} takes a function first, not ${quote(handler)}.`);
}
