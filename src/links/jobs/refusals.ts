import type { ReturnedJob } from '../../queue/relay/messages.js';
import { encodeReason } from '../../queue/rules/failures.js';
import type { WaybillError } from '../../support/errors.js';

/** The outcome of a job that can't go on, whatever has become of it here. */
export function asDead(
  { id, round, attempt = 0 }: { id: string; round: number; attempt?: number },
  reason: WaybillError,
  at: number,
): ReturnedJob {
  return { id, round, state: 'dead', attempt, failures: [{ attempt, at, error: encodeReason(reason) }] };
}
