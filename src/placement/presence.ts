import type { Keeper } from '../generated/waybill/local/keeper_pb.js';
import { type Report, WaybillError } from '../support/errors.js';
import type { Client } from '../support/service.js';

export interface PresenceSettings {
  leaseMs: number;
  maxBlockedMs: number;
}

/** The application's side of its one heartbeat. */
export class Presence {
  readonly #stop = new AbortController();
  readonly #following: Promise<void>;

  /** `onPulse` is called after each beat, with an id that changes if the client was evicted and has rejoined. */
  constructor(
    keeper: Client<typeof Keeper>,
    settings: PresenceSettings,
    report: Report,
    onPulse: (clientId: number) => void,
  ) {
    const follow = async () => {
      let before: number | undefined;
      for await (const { clientId } of keeper.keep(settings, { signal: this.#stop.signal })) {
        if (before !== undefined && before !== clientId) report(evictedError());
        before = clientId;
        onPulse(clientId);
      }
    };
    this.#following = follow().catch((error) => {
      if (!this.#stop.signal.aborted) report(error);
    });
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await this.#following;
  }
}

function evictedError(): WaybillError {
  return new WaybillError(
    'LEASE_LOST',
    'This process was paused, blocked or cut off for longer than its lease, and lost its jobs. It has rejoined.',
  );
}
