import { sharedState } from '../story.js';
import { call, note, unique } from './part.js';

/** Reads a key and then gives it a new value. The read shows whether the writes before it have lasted. */
export async function readAndWrite({ state }, key, fence = undefined) {
  await call(
    'get',
    { key },
    () => state.get(key),
    (found) => ({ value: found?.value }),
  );
  const written = { value: unique(), token: fence?.token };
  await call('put', { key, ...written, fence: fence?.key ?? fence?.election }, () =>
    state.put(key, written, { fence }),
  );
}

/** Records all the state of a node, and whether any of its blobs is damaged. */
export async function takeStock({ state, blobs }) {
  const entries = {};
  for await (const { key, value } of state.list(sharedState)) entries[key] = value.value;
  note('stock', { entries, damaged: (await blobs.verify()).damaged });
}
