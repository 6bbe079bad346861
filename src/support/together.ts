import { hasCode, isPassing, isRefusal } from './errors.js';

/**
 * Runs several calls as one. If that fails, runs each half in turn, so that a bad call fails alone.
 * `run` must settle the calls when it succeeds, and must be safe to repeat when it doesn't.
 */
export async function runTogether<Call extends { reject(error: unknown): void }>(
  calls: Call[],
  run: (calls: Call[]) => Promise<void>,
): Promise<void> {
  try {
    await run(calls);
  } catch (error) {
    if (calls.length === 1 || affectsAll(error)) {
      for (const call of calls) call.reject(error);
      return;
    }
    const half = calls.length >> 1;
    await runTogether(calls.slice(0, half), run);
    await runTogether(calls.slice(half), run);
  }
}

function affectsAll(error: unknown): boolean {
  return isPassing(error) || isRefusal(error) || hasCode(error, 'DATABASE_LOCKED', 'CLOSED');
}
