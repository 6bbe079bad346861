import { hash } from 'node:crypto';
import { once } from 'node:events';
import { expect } from 'vitest';

export const range = (length) => Array.from({ length }, (_, index) => index);
export const jobsOf = (values) => values.map((data) => ({ data }));
export const never = () => new Promise(() => {});
export const aborted = (signal) => (signal.aborted ? Promise.resolve() : once(signal, 'abort'));

/** The counts that are not zero. */
export async function countsOf(queue) {
  return Object.fromEntries(Object.entries(await queue.counts()).filter(([, count]) => count > 0));
}

export function untilState(queue, id, state) {
  return expect.poll(async () => (await queue.get(id))?.state).toBe(state);
}

/** Matches a WaybillError. */
export function failure(code, message = /./) {
  return expect.objectContaining({ name: 'WaybillError', code, message: expect.stringMatching(message) });
}

/** How often each value occurs. */
export function tally(values) {
  const counts = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

/** Like Math.random, with the same numbers for the same seed. */
export function seeded(seed) {
  let count = 0;
  return () => hash('sha256', `${seed} ${count++}`, 'buffer').readUInt32LE() / 2 ** 32;
}
