/** Milliseconds, or text such as `'90s'`, `'4d'` or `'1h30m'`. The units are ms, s, m, h, d and w. */
export type Duration = number | string;

const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const part = /(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w) ?/gy;

/** A hundred years: the longest duration, and what `'forever'` means. */
export const foreverMs = 36_525 * unitMs.d;

/** The duration in whole milliseconds, or undefined if `value` is not one. */
export function parseDuration(value: unknown): number | undefined {
  const ms = typeof value === 'string' ? sumParts(value) : value;
  return typeof ms === 'number' && ms >= 0 && ms <= foreverMs ? Math.ceil(ms) : undefined;
}

/** In the largest unit that divides it. */
export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(unitMs).findLast(([, size]) => ms % size === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}

function sumParts(text: string): number | undefined {
  let ms = 0;
  let length = 0;
  for (const [match, amount, unit] of text.matchAll(part)) {
    ms += Math.round(Number(amount) * unitMs[unit as keyof typeof unitMs]);
    length += match.length;
  }
  return length > 0 && length === text.length ? ms : undefined;
}
