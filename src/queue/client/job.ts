import type { StandardSchemaV1 } from '@standard-schema/spec';
import { hasCode, PermanentError, type WaybillError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { decodePayload, encodeJson, encodePayload } from '../../support/payload.js';
import { encodeError } from '../job-error.js';
import type { ClaimedJob, Outcome } from '../messages.js';
import { ProgressWriter } from './progress-writer.js';
import { parsePayload } from './schema.js';

/** A job as its handler sees it. */
export interface Job<Data = unknown> {
  readonly id: string;
  readonly queue: string;
  readonly data: Data;
  readonly key: string | undefined;
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborts on a timeout, a cancel, a lost lease, or a shutdown whose grace has run out. */
  readonly signal: AbortSignal;
  /** Stores a number or other small JSON for `get` to show. Rejects if the job is no longer ours. */
  progress(value: unknown): Promise<void>;
}

export type Handler<Data = unknown, Output = unknown> = (job: Job<Data>) => Output | Promise<Output>;

/** What a worker was asked to do. */
export interface Duty {
  queue: string;
  handler: Handler;
  schema: StandardSchemaV1 | undefined;
  concurrency: number;
}

type SendProgress = (run: Run, json: string) => Promise<void>;

/** One attempt at one job. */
export class Run {
  readonly claimed: ClaimedJob;
  /** Made when the handler first reports progress. */
  progress: ProgressWriter | undefined;
  #controller: AbortController | undefined;

  constructor(claimed: ClaimedJob) {
    this.claimed = claimed;
  }

  /** Made on demand, since most handlers never ask and it costs more than the rest of a run. */
  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  /** Calls the handler. Never rejects. */
  async perform({ queue, handler, schema }: Duty, sendProgress: SendProgress): Promise<Outcome> {
    const { id, token } = this.claimed;
    // Another attempt can't mend a bad payload, and would repeat finished work for a bad result.
    let permanent = true;
    try {
      const data = schema ? await parsePayload(schema, this.claimed, 'The payload') : decodePayload(this.claimed);
      permanent = false;
      const result = await handler(new RunningJob(this, queue, data, sendProgress));
      permanent = true;
      return result === undefined ? { id, token } : { id, token, ...encodePayload(result, "The handler's result") };
    } catch (error) {
      // A schema that itself throws may only have failed to reach something.
      const ours = permanent && hasCode(error, 'INVALID_PAYLOAD', 'TOO_LARGE');
      return { id, token, error: encodeError(error), permanent: ours || error instanceof PermanentError };
    } finally {
      if (this.progress) await this.progress.idle;
    }
  }

  /** Tells the handler to stop, and gives the outcome that fails this attempt. */
  fail(reason: WaybillError): Outcome {
    this.controller.abort(reason);
    return { id: this.claimed.id, token: this.claimed.token, error: encodeError(reason) };
  }
}

class RunningJob implements Job {
  readonly id: string;
  readonly queue: string;
  readonly data: unknown;
  readonly key: string | undefined;
  readonly attempt: number;
  readonly #run: Run;
  readonly #sendProgress: SendProgress;

  constructor(run: Run, queue: string, data: unknown, sendProgress: SendProgress) {
    this.id = run.claimed.id;
    this.queue = queue;
    this.data = data;
    this.key = run.claimed.key;
    this.attempt = run.claimed.attempt;
    this.#run = run;
    this.#sendProgress = sendProgress;
  }

  get signal(): AbortSignal {
    return this.#run.controller.signal;
  }

  /** A getter, so that it still works when a handler destructures its job. */
  get progress(): Job['progress'] {
    return (value) => {
      this.#run.progress ??= new ProgressWriter((json) => this.#sendProgress(this.#run, json));
      return this.#run.progress.report(encodeJson(value, 'The progress', limits.maxProgressBytes));
    };
  }
}
