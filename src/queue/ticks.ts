import { Cron } from 'croner';
import { demand, messageOf, WaybillError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { quote } from '../support/names.js';
import type { Timing } from './messages.js';
import { missedChoices } from './states.js';

/** The next tick of a schedule that has none left. */
export const never = Number.MAX_SAFE_INTEGER;

/** A tick that is acted on later than this was missed. So was one that the next has caught up with. */
const maxLateMs = 60_000;

type Next = (after: number) => number;

/** Refuses a timing that is malformed, or that never ticks. */
export function firstTick(timing: Timing, now: number): number {
  const { cron, timezone, everyMs, missed = 'once' } = timing;
  demand((cron === undefined) !== (everyMs === undefined), 'A schedule needs either cron or every');
  demand(cron !== undefined || timezone === undefined, 'A timezone goes only with cron');
  demand((everyMs ?? Infinity) >= limits.minEveryMs, `every is at least ${limits.minEveryMs} ms`);
  demand((missedChoices as readonly string[]).includes(missed), `missed is one of ${missedChoices.join(', ')}`);

  let first: number;
  try {
    // The library would take such text as a single date.
    if (cron?.includes(':')) throw new Error('it holds a colon');
    first = nextOf(timing, now)(now);
  } catch (error) {
    const problem = /timezone/i.test(messageOf(error))
      ? `${quote(timezone)} is not a time zone. Use an IANA name, such as 'Europe/Berlin'`
      : `${quote(cron)} is not a cron expression such as '30 2 * * *': ${messageOf(error).replace(/^CronPattern: |\.$/g, '')}`;
    throw new WaybillError('INVALID_ARGUMENT', `${problem}.`);
  }
  demand(first !== never, `The cron expression ${quote(cron)} matches no time to come`);
  return first;
}

export function haveSameTicks(a: Timing, b: Timing): boolean {
  return a.cron === b.cron && (a.timezone ?? 'UTC') === (b.timezone ?? 'UTC') && a.everyMs === b.everyMs;
}

/** How many jobs a schedule adds now that `dueAt` has passed, and when it is due next. */
export function catchUp(timing: Timing, dueAt: number, now: number): { jobs: number; nextAt: number } {
  const next = nextOf(timing, dueAt);
  const most = timing.missed === 'all' ? limits.maxMissedTicks : 1;
  let jobs = 1;
  let nextAt = next(dueAt);
  for (; nextAt <= now && jobs < most; jobs++) nextAt = next(nextAt);

  const onTime = nextAt > now && now - dueAt <= maxLateMs;
  return { jobs: timing.missed === 'skip' && !onTime ? 0 : jobs, nextAt: nextAt > now ? nextAt : next(now) };
}

/** An interval counts from `start`. */
function nextOf({ cron, timezone = 'UTC', everyMs = 0 }: Timing, start: number): Next {
  if (cron === undefined) return (after) => after + everyMs - ((after - start) % everyMs);
  // Across a clock change, a time with no wildcard fires once, and one with a wildcard keeps its interval.
  const pattern = new Cron(cron, { timezone, fixedTimeRule: 'no-wildcard', sloppyRanges: true });
  return (after) => pattern.nextRun(new Date(after))?.getTime() ?? never;
}
