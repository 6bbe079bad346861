import { PendingFiles } from '../../blobs/client/pending-files.js';
import { checkFileName } from '../../blobs/names.js';
import { hasCode } from '../../support/errors.js';
import { outlastOutages } from '../../support/insist.js';
import { decodePayload } from '../../support/payload.js';
import { jobTakenError } from '../errors.js';
import type { Claims } from './claims.js';
import type { JobReport } from './report-writer.js';
import type { Run } from './run.js';
import type { Session } from './session.js';

interface Holder {
  holds(run: Run): boolean;
  /** The engine has said that its job is no longer ours. */
  lose(run: Run): void;
}

/** The calls to the engine that one worker's jobs make while they run. */
export class RunCalls {
  readonly #session: Session;
  readonly #claims: Claims;
  readonly #queue: string;
  readonly #holder: Holder;

  constructor(session: Session, claims: Claims, queue: string, holder: Holder) {
    this.#session = session;
    this.#claims = claims;
    this.#queue = queue;
    this.#holder = holder;
  }

  async readInputs(run: Run): Promise<unknown[]> {
    const inputs: unknown[] = [];
    for (let more = true; more && this.#holder.holds(run);) {
      const request = { queue: this.#queue, id: run.claimed.id, from: inputs.length };
      const page = await outlastOutages(() => this.#session.work.readInputs(request), run.controller.signal);
      inputs.push(...page.results.map(decodePayload));
      more = page.more;
    }
    return inputs;
  }

  async attach(run: Run, name: string, source: unknown): Promise<void> {
    const pendingFiles = new PendingFiles();
    const file = pendingFiles.add({ [checkFileName(name)]: source ?? null }, 'attach()')?.items[0];
    const request = { ...this.#requireHold(run), file };
    await pendingFiles.send(this.#session, () => this.#session.work.attach(request), run.controller.signal);
  }

  async sendReport(run: Run, report: JobReport): Promise<void> {
    const request = { ...this.#requireHold(run), ...report };
    try {
      await this.#session.work.report(request);
    } catch (error) {
      if (!hasCode(error, 'LEASE_LOST')) this.#session.report(error);
      else if (this.#holder.holds(run)) this.#holder.lose(run);
      throw error;
    }
  }

  #requireHold(run: Run) {
    const { id, token } = run.claimed;
    if (!this.#holder.holds(run)) throw jobTakenError(id);
    return { queue: this.#queue, clientId: this.#claims.clientId as number, id, token };
  }
}
