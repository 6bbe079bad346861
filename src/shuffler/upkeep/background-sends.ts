import { follow } from '../../support/signals.js';
import type { ShufflerContext } from '../context.js';

/** How often an engine that is sending must stand again, to stay the elected one. */
export const renewMs = 500;

interface Send {
  settings: string;
  stop: AbortController;
  ended?: Promise<void>;
}

/** Sends that go on beside upkeep, one for each name, so that a slow destination holds up no other. */
export class BackgroundSends {
  readonly #running = new Map<string, Send>();
  readonly #context: ShufflerContext;
  readonly #notice: string;

  /** `notice` wakes the task that starts them, when one has run its course. */
  constructor(context: ShufflerContext, notice: string) {
    this.#context = context;
    this.#notice = notice;
  }

  get size(): number {
    return this.#running.size;
  }

  /** Does nothing if one of this name is under way. */
  start(name: string, settings: string, work: (signal: AbortSignal) => Promise<void>): void {
    const { db, report } = this.#context;
    if (this.#running.has(name) || db.closing.aborted) return;
    const stop = follow(db.closing);
    const send: Send = { settings, stop };
    this.#running.set(name, send);
    send.ended = work(stop.signal)
      .finally(() => this.#running.delete(name))
      .catch((error) => {
        if (!stop.signal.aborted) throw error;
      })
      .then(() => db.notices.wake(this.#notice), report)
      .finally(() => stop.abort());
  }

  /** Stops those whose settings are no longer the ones that they began with. */
  keepOnly(settingsByName: Map<string, string>): void {
    for (const [name, { settings, stop }] of this.#running) if (settingsByName.get(name) !== settings) stop.abort();
  }

  async ended(): Promise<void> {
    await Promise.all([...this.#running.values()].map(({ ended }) => ended));
  }
}

/** From about a second, doubling, up to `mostMs`. */
export function backoffMs(failures: number, mostMs: number, chance: number): number {
  return Math.ceil(Math.min(1000 * 2 ** failures, mostMs) * (0.75 + chance / 4));
}
