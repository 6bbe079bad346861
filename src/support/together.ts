import { hasCode, isPassing } from './errors.js';

export interface Traits {
  /** One of the calls may be denied while another is allowed. */
  rightsDiffer?: boolean;
}

/**
 * Runs several calls as one. If that fails, runs each half in turn, so that a bad call fails alone.
 * `run` must settle the calls when it succeeds, and must be safe to repeat when it doesn't.
 */
export async function runTogether<Call extends { reject(error: unknown): void }>(
  calls: Call[],
  run: (calls: Call[]) => Promise<void>,
  traits: Traits = {},
): Promise<void> {
  try {
    await run(calls);
  } catch (error) {
    if (calls.length === 1 || affectsAll(error, traits)) {
      for (const call of calls) call.reject(error);
      return;
    }
    const half = calls.length >> 1;
    await runTogether(calls.slice(0, half), run, traits);
    await runTogether(calls.slice(half), run, traits);
  }
}

function affectsAll(error: unknown, { rightsDiffer }: Traits): boolean {
  if (hasCode(error, 'PERMISSION_DENIED')) return !rightsDiffer;
  return isPassing(error) || hasCode(error, 'UNAUTHENTICATED', 'DATABASE_LOCKED', 'CLOSED');
}
