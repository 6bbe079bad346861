import { demand } from '../support/errors.js';
import { parseUntrusted } from '../support/json-text.js';
import { batchLimits, limits } from '../support/limits.js';
import { checkKey } from '../support/names.js';
import { checkSize } from '../support/payload.js';
import { checkStateKey } from './keys.js';
import type { KeyWrite, ListEntriesRequest } from './messages.js';

// What the client classes guarantee, checked again for requests that come over a network.

export function checkWrite({ key, json, bytes, ttlMs }: KeyWrite): void {
  checkStateKey(key);
  demand(json === undefined || bytes === undefined, 'Give json or bytes, not both');
  demand(ttlMs !== 0, 'For no expiry, leave ttlMs out');
  if (json !== undefined) parseUntrusted(json, 'The value', limits.maxValueBytes);
  if (bytes !== undefined) checkSize(bytes.length, 'The value', limits.maxValueBytes);
}

/** By message name. A message's own messages are checked too. */
export const stateChecks = {
  KeyWrite: checkWrite,
  ListEntriesRequest: ({ afterKey }: ListEntriesRequest) => afterKey && checkKey('key', afterKey),

  GetEntriesRequest({ keys }: { keys: string[] }) {
    demand(keys.length <= batchLimits.items, `Get up to ${batchLimits.items} keys in one call`);
    for (const key of keys) checkStateKey(key);
  },
};
