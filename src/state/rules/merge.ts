import type { Transaction } from '../../db/transaction.js';
import { concat } from '../../support/groups.js';
import type { EntryMessage } from '../messages.js';
import { beats, tagOf, ticksPerMs } from '../stamps.js';
import type { EntryRow } from '../tables.js';
import { changeNode } from './node.js';
import type { Scopes } from './scopes.js';
import { contentOf, findOld, storeEntries } from './store.js';

/** Entries that a peer has sent. */
export interface Arrival {
  source: string;
  entries: EntryMessage[];
}

/** Takes the entries that beat this node's, and gives how many did for each arrival. */
export function merge(tx: Transaction, scopes: Scopes, maxSkewMs: number, arrivals: Arrival[]): Promise<number[]> {
  return changeNode(tx, async (node) => {
    const olds = await findOld(tx, concat(arrivals.map(({ entries }) => entries)));
    const winners = new Map<string, EntryRow>();
    const counts = arrivals.map(({ source, entries }) => {
      let count = 0;
      for (const entry of entries) {
        const rival = winners.get(entry.key) ?? olds.get(entry.key);
        if (rival && !beats(entry, rival)) continue;
        winners.set(entry.key, toRow(entry, source));
        // A stamp from the far future holds up only its own key.
        node.clock = Math.max(node.clock, Math.min(entry.stamp, (tx.now + maxSkewMs) * ticksPerMs));
        count++;
      }
      return count;
    });
    const replaced = [...winners.keys()].flatMap((key) => olds.get(key) ?? []);
    await storeEntries({ tx, node, scopes }, [...winners.values()], replaced);
    return counts;
  });
}

function toRow(entry: EntryMessage, source: string): EntryRow {
  const { key, stamp, node } = entry;
  const { size, files, json, bytes } = contentOf(entry);
  const expiresAt = size === null ? null : (entry.expiresAt ?? null);
  return {
    seq: 0,
    key,
    stamp,
    node,
    tag: tagOf(key, node),
    floor: null,
    source,
    size,
    expiresAt,
    ttlMs: null,
    files,
    json,
    bytes,
  };
}
