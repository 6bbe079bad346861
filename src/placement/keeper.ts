import type { Keeper } from '../generated/waybill/local/keeper_pb.js';
import type { Placement } from '../generated/waybill/v1/placement_pb.js';
import { Bell } from '../support/bell.js';
import type { Clock } from '../support/clock.js';
import type { Report } from '../support/errors.js';
import { retryDelayMs } from '../support/retry-delay.js';
import type { Client, Implementation } from '../support/service.js';
import { onAbort, pause } from '../support/signals.js';

const beatsPerLease = 5;

/** Beats for an application from beside its thread, for as long as it goes on reading the pulses. */
export function createKeeper(
  placement: Client<typeof Placement>,
  clock: Clock,
  report: Report,
): Implementation<typeof Keeper> {
  return {
    async *keep({ leaseMs, maxBlockedMs }, call) {
      const intervalMs = leaseMs / beatsPerLease;
      const stop = new AbortController();
      const pulse = new Bell();
      let clientId: number | undefined;
      let reading = true;
      /** Counted in beats, so that time in which this thread was stopped too doesn't add up. */
      let unreadMs = 0;

      async function beatUntilStopped(): Promise<void> {
        for (let failures = 0; !stop.signal.aborted; ) {
          try {
            if (unreadMs <= maxBlockedMs) {
              ({ clientId } = await placement.heartbeat({ clientId, leaseMs }));
              pulse.ring();
            }
            failures = 0;
          } catch (error) {
            report(error);
            failures++;
          }
          const delayMs = failures ? Math.min(intervalMs, retryDelayMs(failures)) : intervalMs;
          await pause(delayMs, stop.signal, clock);
          if (!reading) unreadMs += delayMs;
        }
        if (clientId !== undefined) await placement.disconnect({ clientId }).catch(report);
      }

      const unfollow = onAbort(call.signal, () => {
        stop.abort();
        pulse.ring();
      });
      const beating = beatUntilStopped();
      try {
        for (await pulse.wait(); clientId !== undefined && !stop.signal.aborted; await pulse.wait()) {
          reading = false;
          yield { clientId };
          reading = true;
          unreadMs = 0;
        }
      } finally {
        unfollow();
        stop.abort();
        await beating;
      }
    },
  };
}
