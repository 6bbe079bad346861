import type { PresenceSettings } from '../../placement/presence.js';
import { closedError } from '../../support/errors.js';
import type { Duty } from './job.js';
import type { Session } from './session.js';
import { Shift } from './shift.js';
import { QueueWorker, type Worker } from './worker.js';

/** The workers of one open Waybill. They share a heartbeat, which lasts while there are any. */
export class Crew {
  readonly #session: Session;
  readonly #settings: PresenceSettings;
  readonly #leaving = new Set<Promise<void>>();
  #shift: Shift | undefined;
  #closed = false;

  constructor(session: Session, settings: PresenceSettings) {
    this.#session = session;
    this.#settings = settings;
  }

  hire(duty: Duty): Worker {
    if (this.#closed) throw closedError();
    this.#shift ??= new Shift(this.#session, this.#settings);
    const shift = this.#shift;
    const worker = new QueueWorker(this.#session, shift.claims, duty, () => {
      shift.workers.delete(worker);
      if (shift.workers.size === 0) this.#endShift(shift);
    });
    shift.add(worker);
    return worker;
  }

  async close(graceMs: number): Promise<void> {
    this.#closed = true;
    await Promise.all([...(this.#shift?.workers ?? [])].map((worker) => worker.close({ grace: graceMs })));
    await Promise.all(this.#leaving);
  }

  #endShift(shift: Shift): void {
    this.#shift = undefined;
    const left = shift.end().finally(() => this.#leaving.delete(left));
    this.#leaving.add(left);
  }
}
