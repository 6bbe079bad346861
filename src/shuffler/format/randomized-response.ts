import type { Randomization } from './values.js';

export const defaultDelta = 1e-6;

/** A normal variable is within this many standard deviations 95 times in 100. */
const z95 = 1.96;

/** From 0 up to 1, by the cryptographic generator. */
export function chance(): number {
  const [high = 0, low = 0] = crypto.getRandomValues(new Uint32Array(2));
  return (high * 2 ** 21 + (low >>> 11)) / 2 ** 53;
}

/** How likely a sender is to give its true value, and to give any one other. */
function oddsOf({ values, epsilon }: Randomization) {
  const other = 1 / (Math.exp(epsilon) + values.length - 1);
  return { truth: Math.exp(epsilon) * other, other };
}

/** The value to report in place of `json`. */
export function respond(json: string, randomization: Randomization): string {
  const others = randomization.values.filter((value) => value !== json);
  return chance() < oddsOf(randomization).truth ? json : (others[Math.floor(chance() * others.length)] as string);
}

/** How many of `total` senders truly had a value that `observed` of them gave. It is unbiased, so it can be negative. */
export function estimate(observed: number, total: number, randomization: Randomization) {
  const { truth, other } = oddsOf(randomization);
  const count = (observed - total * other) / (truth - other);
  const holders = Math.min(Math.max(count, 0), total);
  const variance = holders * truth * (1 - truth) + (total - holders) * other * (1 - other);
  return { count: Math.round(count) || 0, margin: Math.ceil((z95 * Math.sqrt(variance)) / (truth - other)) };
}

/**
 * The epsilon that holds, but for a chance of `delta`, once `reports` responses of this `epsilon` have been shuffled
 * together. The bound is Feldman, McMillan and Talwar's.
 */
export function privacyLevel(given: { reports: number; epsilon: number; delta?: number }): number {
  const { reports, epsilon, delta = defaultDelta } = given;
  const [odds, log] = [Math.exp(epsilon), Math.log(4 / delta)];
  if (epsilon > Math.log(reports / (16 * log))) return epsilon;
  const x = 8 * Math.sqrt((odds * log) / reports) + (8 * odds) / reports;
  return Math.log(1 + (x * (1 - 1 / odds)) / (1 + 1 / odds / (1 + x)));
}
