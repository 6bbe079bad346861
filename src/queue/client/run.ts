import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Blobs } from '../../blobs/client/blobs.js';
import { toBlobFiles } from '../../blobs/client/file.js';
import type { Clock } from '../../support/clock.js';
import { hasCode, PermanentError, type WaybillError } from '../../support/errors.js';
import { decodePayload, encodePayload } from '../../support/payload.js';
import { encodeError } from '../job-error.js';
import type { ClaimedJob, Outcome } from '../messages.js';
import { type BatchHandler, type Handler, RunningJob } from './job.js';
import { ReportWriter } from './report-writer.js';
import type { RunCalls } from './run-calls.js';
import { parsePayload } from './schema.js';

/** What a worker was asked to do. */
export interface WorkSpec {
  queue: string;
  schema: StandardSchemaV1 | undefined;
  /** How many jobs it holds at once. */
  concurrency: number;
  handler: Handler | Batching;
}

export interface Batching {
  handler: BatchHandler;
  size: number;
  waitMs: number;
  /** How many batches run at once. */
  concurrency: number;
}

/** What a run needs of its worker. */
export interface Host {
  readonly spec: WorkSpec;
  readonly clock: Clock;
  readonly files: Blobs;
  readonly calls: RunCalls;
  /** Gives what the handler makes of the job. */
  invoke(run: Run, job: RunningJob): unknown;
}

const noInputs = Object.freeze([]);

/** One attempt at one job. */
export class Run {
  readonly claimed: ClaimedJob;
  /** When it is too late to start, for a job with a `startBy` or under a rate limit. */
  readonly #lateAt: number | undefined;
  #preparedInMs = 0;
  /** Its handler has been called. */
  begun = false;
  /** Its handler blocked past the timeout, when no timer could fire. */
  overran = false;
  cancelTimeout: (() => void) | undefined;
  /** What its handler has asked for, in place of a result. */
  snooze: Pick<Outcome, 'snoozeMs' | 'snoozeUntil'> | undefined;
  failure: { error: unknown } | undefined;
  readonly #host: Host;
  #reports: ReportWriter | undefined;
  #controller: AbortController | undefined;
  #attaching: Set<Promise<void>> | undefined;

  constructor(host: Host, claimed: ClaimedJob, claimedAt: number) {
    this.#host = host;
    this.claimed = claimed;
    this.#lateAt = claimed.startWithinMs === undefined ? undefined : claimedAt + claimed.startWithinMs;
  }

  /** Made on demand, since most handlers never ask and it costs more than the rest of a run. */
  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  get reports(): ReportWriter {
    this.#reports ??= new ReportWriter((report) => this.#host.calls.sendReport(this, report));
    return this.#reports;
  }

  /** The time taken by its own schema and inputs doesn't count, or a job that needs long for those would never run. */
  get late(): boolean {
    return this.#lateAt !== undefined && this.#host.clock.now() - this.#preparedInMs >= this.#lateAt;
  }

  attach(name: string, source: unknown): Promise<void> {
    const attaching = this.#host.calls.attach(this, name, source);
    // One that the handler doesn't wait for holds back the outcome, and fails the attempt if it fails meanwhile.
    this.#attaching = (this.#attaching ?? new Set()).add(attaching);
    return attaching.finally(() => this.#attaching?.delete(attaching));
  }

  /** Calls the handler. Never rejects. */
  async perform(): Promise<Outcome> {
    const { id, token, hasInputs } = this.claimed;
    const { queue, schema } = this.#host.spec;
    // Another attempt can't mend a bad payload, and would repeat finished work for a bad result.
    let permanent = true;
    const startedAt = this.#lateAt === undefined ? undefined : this.#host.clock.now();
    try {
      const data = schema ? await parsePayload(schema, this.claimed, 'The payload') : decodePayload(this.claimed);
      permanent = false;
      const inputs = hasInputs ? await this.#host.calls.readInputs(this) : noInputs;
      if (startedAt !== undefined) this.#preparedInMs = this.#host.clock.now() - startedAt;
      const files = toBlobFiles(this.#host.files, this.claimed.files);
      const result = await this.#host.invoke(this, new RunningJob(this, queue, data, inputs, files));
      if (this.#attaching) await Promise.all(this.#attaching);
      if (this.failure) throw this.failure.error;
      if (this.snooze) return { id, token, ...this.snooze };
      permanent = true;
      return result === undefined ? { id, token } : { id, token, ...encodePayload(result, "The handler's result") };
    } catch (thrown) {
      if (this.snooze && !this.failure) return { id, token, ...this.snooze };
      const error = this.failure ? this.failure.error : thrown;
      // A schema that itself throws may only have failed to reach something.
      const ours = permanent && hasCode(error, 'INVALID_PAYLOAD', 'TOO_LARGE');
      return { id, token, error: encodeError(error), permanent: ours || error instanceof PermanentError };
    } finally {
      if (this.#reports) await this.#reports.idle;
    }
  }

  /** Tells the handler to stop, and gives the outcome that fails this attempt. */
  fail(reason: WaybillError): Outcome {
    this.controller.abort(reason);
    return { id: this.claimed.id, token: this.claimed.token, error: encodeError(reason) };
  }
}
