import type { Settings } from './settings.js';

/** Jobs that failed together are spread over this share of their delay, to either side. */
const jitter = 0.2;

/** How long a job waits after its `attempt` has failed. `chance` is from 0 up to 1. */
export function backoffMs(settings: Settings, attempt: number, chance: number): number {
  const { backoffDelayMs, backoffFactor, backoffMaxMs } = settings;
  const grown = backoffDelayMs === 0 ? 0 : backoffDelayMs * backoffFactor ** (attempt - 1);
  const middle = Math.min(grown, backoffMaxMs);
  const shortest = middle * (1 - jitter);
  const longest = Math.min(middle * (1 + jitter), backoffMaxMs);
  return Math.round(shortest + chance * (longest - shortest));
}
