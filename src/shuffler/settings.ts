import { demand } from '../support/errors.js';
import { checkDestination } from './destination.js';
import { dayMs } from './format/days.js';
import { defaultDelta } from './format/randomized-response.js';
import { readRandomize } from './format/values.js';
import type { AnalyzerSettings, ShufflerSettings } from './messages.js';
import { checkOrigin } from './origins.js';

const shufflerDefaults = {
  threshold: 500,
  everyMs: dayMs,
  disposeAfterMs: 4 * dayMs,
  batchSize: 1000,
  batchPauseMs: 0,
  bucketPauseMs: 0,
  giveUpAfterMs: 7 * dayMs,
  windowMs: 7 * dayMs,
  capacity: 10_000_000,
  dropProbability: 0,
  noise: 0,
  public: false,
  origins: { items: [] as string[] },
  development: false,
} satisfies ShufflerSettings;

/** Anyone can fill a public topic, at up to 3 KiB of disk a report. */
const publicCapacity = 1_000_000;

export function withDefaults(settings: ShufflerSettings) {
  const { capacity = settings.public ? publicCapacity : shufflerDefaults.capacity } = settings;
  return { ...shufflerDefaults, ...settings, capacity } as typeof shufflerDefaults & Pick<ShufflerSettings, 'to'>;
}

/** No topic takes a report of an older day. So replays need remembering for no longer, whatever the settings become. */
export const maxWindowMs = 30 * dayMs;

export const maxBatchSize = 10_000;
const maxOrigins = 100;
const maxGiveUpMs = 30 * dayMs;
/** A report that an analyzer keeps for this long outlasts every try of its release. */
const minKeepMs = 2 * maxGiveUpMs;

function within(name: string, value: number | undefined, min: number, max: number): void {
  const fits = value === undefined || (Number.isInteger(value) && value >= min && value <= max);
  demand(fits, `${name} must be a whole number from ${min} to ${max}, not ${value}`);
}

export function checkShufflerSettings(settings: ShufflerSettings): void {
  const { to, windowMs = 0, giveUpAfterMs = 0, dropProbability = 0 } = settings;
  const origins = settings.origins?.items ?? [];
  within('threshold', settings.threshold, 1, 1_000_000);
  within('noise', settings.noise, 0, 1_000_000);
  within('batchSize', settings.batchSize, 1, maxBatchSize);
  within('capacity', settings.capacity, 1, 2_000_000_000);
  demand(windowMs <= maxWindowMs, `window may be up to ${maxWindowMs / dayMs} days`);
  demand(giveUpAfterMs <= maxGiveUpMs, `giveUpAfter may be up to ${maxGiveUpMs / dayMs} days`);
  demand(dropProbability >= 0 && dropProbability < 1, 'dropProbability must be at least 0, and under 1');
  demand(origins.length <= maxOrigins, `A topic may list up to ${maxOrigins} origins`);
  origins.forEach(checkOrigin);
  if (to) checkDestination(to);
}

/** Gives them with `randomize` in its canonical form. */
export function checkAnalyzerSettings({ randomize, ...settings }: AnalyzerSettings): AnalyzerSettings {
  const { delta = defaultDelta, keepMs = Infinity } = settings;
  demand(keepMs >= minKeepMs, `keep must be at least ${minKeepMs / dayMs} days, so that a report sent again is known`);
  demand(delta > 0 && delta < 1, 'delta must be over 0 and under 1, such as 1e-6');
  return { ...settings, randomize: randomize === undefined ? undefined : parseRandomize(randomize).text };
}

export function parseRandomize(text: string) {
  let given: unknown;
  try {
    given = JSON.parse(text);
  } catch {
    // It is refused below, with what it should be.
  }
  return readRandomize(given);
}
