/** A stretch of history that ends now, in so many steps. */
export interface Span {
  stepMs: number;
  steps: number;
}

/** History is kept once for each of these. */
export const spans = {
  '15m': { stepMs: 10_000, steps: 90 },
  '2h': { stepMs: 60_000, steps: 120 },
  '24h': { stepMs: 900_000, steps: 96 },
  '14d': { stepMs: 10_800_000, steps: 112 },
} satisfies Record<string, Span>;

/** How often the counts are read. */
export const readingMs = spans['15m'].stepMs;

export type SpanName = keyof typeof spans;

/** When the step begins that holds `time`. */
export function stepOf({ stepMs }: Span, time: number): number {
  return time - (time % stepMs);
}

export function startOf(span: Span, now: number): number {
  return stepOf(span, now) - (span.steps - 1) * span.stepMs;
}
