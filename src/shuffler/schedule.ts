import type { Topic } from './rules/topics.js';

/** What `every: 0` means. Nothing ticks faster. */
const minEveryMs = 1000;

/** The latest tick of a topic's schedule, if there has been one, and the next. */
export function ticksOf({ everyMs, scheduledAt }: Topic, now: number): { latest?: number; next: number } {
  const stepMs = Math.max(everyMs, minEveryMs);
  const steps = Math.floor((now - scheduledAt) / stepMs);
  const latest = scheduledAt + steps * stepMs;
  // Steps are negative if the topic was declared under a clock that was ahead.
  return steps === 0 || steps === -1 ? { next: scheduledAt + stepMs } : { latest, next: latest + stepMs };
}

/** The tick to run now. However many were missed there is only this one, and a clock set back a little repeats none. */
export function dueTick(topic: Topic, lastRun: number | undefined, now: number): number | undefined {
  const { latest, next } = ticksOf(topic, now);
  return latest === undefined || (lastRun !== undefined && lastRun >= latest && lastRun <= next) ? undefined : latest;
}
