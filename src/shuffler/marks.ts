import { createHash } from 'node:crypto';
import { formatLabel, type Label } from './format/labels.js';

/**
 * What is kept of a report to know it again: its day, then 132 bits of a hash. One that comes back round a loop of
 * shufflers has made more `hops`, and so doesn't pass for a replay.
 */
export function markOf(label: Label, identity: Uint8Array | string, hops = 0): string {
  const hash = createHash('sha256')
    .update(`${formatLabel(label)}${hops > 0 ? ` ${hops}` : ''}\n`)
    .update(identity);
  return label.day + hash.digest('base64url').slice(0, 22);
}

/** Of items with one mark only the first is kept, and only if that mark is among the `fresh`. */
export function keepFresh<Item extends { mark?: string }>(items: Item[], fresh: { mark: string }[]): Item[] {
  const unused = new Set(fresh.map(({ mark }) => mark));
  return items.filter(({ mark }) => mark === undefined || unused.delete(mark));
}
