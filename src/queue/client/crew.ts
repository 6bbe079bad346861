import { closedError } from '../../support/errors.js';
import type { Duty } from './run.js';
import type { Session } from './session.js';
import { Shift } from './shift.js';
import { QueueWorker, type Worker } from './worker.js';

/** The workers of one open Waybill. */
export class Crew {
  readonly #session: Session;
  /** Each until its last call has ended. */
  readonly #hired = new Set<QueueWorker>();
  #shift: Shift | undefined;
  #closed = false;

  constructor(session: Session) {
    this.#session = session;
  }

  hire(duty: Duty): Worker {
    if (this.#closed) throw closedError();
    this.#shift ??= new Shift(this.#session);
    const worker = new QueueWorker(this.#session, this.#shift.claims, duty, async () => {
      await takeOff();
      this.#hired.delete(worker);
    });
    const takeOff = this.#shift.add(worker);
    this.#hired.add(worker);
    return worker;
  }

  async close(graceMs: number): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#hired].map((worker) => worker.close({ grace: graceMs })));
  }
}
