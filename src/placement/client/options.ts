import type { Duration } from '../../support/duration.js';
import { limits, maxInt32 } from '../../support/limits.js';
import { isKey } from '../../support/names.js';
import { callback, duration, keyText, options, positiveDuration, wholeNumber } from '../../support/options.js';
import { z } from '../../support/zod.js';

export type Labels = Record<string, string | number | boolean>;

/** A key as its owner holds it. It can be passed as a `fence`. */
export interface OwnedKey {
  key: string;
  token: number;
  /** Absent in the usual pool. */
  pool?: string;
  /** Aborts once the key is no longer this worker's. */
  signal: AbortSignal;
}

export interface JoinOptions {
  /** A later join with the same id replaces this one. */
  id: string;
  /** Where others reach this worker. Waybill only passes it on. */
  url?: string;
  /** Serve only this group's keys. Without it, the pool's quotas decide. */
  group?: string;
  labels?: Labels;
  /** The most keys that it takes. */
  capacity?: number;
  /** Each deployment fills the quotas for itself. */
  deployment?: string;
  /** Default true. */
  available?: boolean;
  onAssign?(key: OwnedKey): unknown;
  /** Awaited before this worker lets go of a key, which is still its own meanwhile. */
  onRelease?(key: OwnedKey): unknown;
  /** How long `onRelease` gets. Default 8 s. */
  releaseTimeout?: Duration;
}

export interface AssignOptions {
  /** The worker that gets the key if it is free. */
  prefer?: string;
  /** A new owner must have all of these. */
  labels?: Labels;
}

export interface PickOptions {
  group?: string;
  labels?: Labels;
}

const labels = z
  .record(z.string().regex(/^[^=]+$/), z.union([z.string(), z.number(), z.boolean()]), {
    error: "expected an object such as { gpu: 'a100' }, with no = in a name",
  })
  .transform((given) => Object.entries(given).map(([name, value]) => `${name}=${value}`))
  .refine(
    (pairs) => pairs.length <= limits.maxLabels && pairs.every(isKey),
    `expected up to ${limits.maxLabels} short labels`,
  );

export function readLabels(pairs: string[]): Record<string, string> {
  return Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s, 2)));
}

export const joinOptions = options({
  id: keyText,
  url: keyText,
  group: keyText,
  labels,
  capacity: wholeNumber(0, maxInt32),
  deployment: keyText,
  available: z.boolean(),
  onAssign: callback<(key: OwnedKey) => unknown>(),
  onRelease: callback<(key: OwnedKey) => unknown>(),
  releaseTimeout: duration,
}).required({ id: true });

export type Joining = z.output<typeof joinOptions>;

export const assignOptions = options({ prefer: keyText, labels });
export const pickOptions = options({ group: keyText, labels });
export const quotas = z.record(keyText as z.ZodType<string, string>, wholeNumber(0, maxInt32));
export const poolConfig = options({ idleTimeout: positiveDuration.nullable() });
