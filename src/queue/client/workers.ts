import { closedError } from '../../support/errors.js';
import type { WorkSpec } from './run.js';
import type { Session } from './session.js';
import { Supervisor } from './supervisor.js';
import { QueueWorker, type Worker } from './worker.js';

/** The workers of one open Waybill. */
export class Workers {
  readonly #session: Session;
  /** Each until its last call has ended. */
  readonly #open = new Set<QueueWorker>();
  #supervisor: Supervisor | undefined;
  #closed = false;

  constructor(session: Session) {
    this.#session = session;
  }

  start(spec: WorkSpec): Worker {
    if (this.#closed) throw closedError();
    this.#supervisor ??= new Supervisor(this.#session);
    const worker = new QueueWorker(this.#session, this.#supervisor.claims, spec, async () => {
      await remove();
      this.#open.delete(worker);
    });
    const remove = this.#supervisor.add(worker);
    this.#open.add(worker);
    return worker;
  }

  async close(graceMs: number): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#open].map((worker) => worker.close({ grace: graceMs })));
  }
}
