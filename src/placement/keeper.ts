import type { Keeper, Pulse } from '../generated/waybill/local/keeper_pb.js';
import type { Heartbeats } from '../generated/waybill/v1/heartbeats_pb.js';
import { Bell } from '../support/bell.js';
import type { Clock } from '../support/clock.js';
import { isRefusal, type Report } from '../support/errors.js';
import { retryDelayMs } from '../support/retry-delay.js';
import type { Client, Implementation, Plain } from '../support/service.js';
import { onAbort, pause } from '../support/signals.js';

const beatsPerLease = 5;

/** Beats for an application from beside its thread, for as long as it goes on reading the pulses. */
export function createKeeper(
  heartbeats: Client<typeof Heartbeats>,
  clock: Clock,
  report: Report,
): Implementation<typeof Keeper> {
  return {
    async *keep({ leaseMs, maxBlockedMs }, call) {
      const intervalMs = leaseMs / beatsPerLease;
      const stop = new AbortController();
      const bell = new Bell();
      let pulse: Plain<Pulse> | undefined;
      let refusal: unknown;
      let reading = true;
      /** Counted in beats, so that time in which this thread was stopped too doesn't add up. */
      let unreadMs = 0;

      async function beat(): Promise<void> {
        const expiresAt = clock.now() + leaseMs;
        const { clientId, term } = await heartbeats.beat({ clientId: pulse?.clientId, leaseMs });
        const unbroken = pulse?.clientId === clientId && pulse.term === term && clock.now() < pulse.expiresAt;
        pulse = { clientId, term, expiresAt, breaks: (pulse?.breaks ?? 0) + Number(!unbroken) };
        bell.ring();
      }

      async function beatUntilStopped(): Promise<void> {
        for (let failures = 0; !stop.signal.aborted;) {
          try {
            if (unreadMs <= maxBlockedMs) await beat();
            failures = 0;
          } catch (error) {
            if (isRefusal(error)) {
              refusal = error;
              return stop.abort();
            }
            report(error);
            failures++;
          }
          const delayMs = failures ? Math.min(intervalMs, retryDelayMs(failures)) : intervalMs;
          await pause(delayMs, stop.signal, clock);
          if (!reading) unreadMs += delayMs;
        }
        if (pulse) await heartbeats.disconnect({ clientId: pulse.clientId }).catch(report);
      }

      onAbort(stop.signal, bell.ring);
      const unfollow = onAbort(call.signal, () => stop.abort());
      const beating = beatUntilStopped();
      try {
        for (await bell.wait(); pulse && !stop.signal.aborted; await bell.wait()) {
          reading = false;
          yield pulse;
          reading = true;
          unreadMs = 0;
        }
        if (refusal) throw refusal;
      } finally {
        unfollow();
        stop.abort();
        await beating;
      }
    },
  };
}
