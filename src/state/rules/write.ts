import { requireFiles } from '../../blobs/rules/files.js';
import type { FoundBlob } from '../../blobs/rules/refs.js';
import type { Transaction } from '../../db/transaction.js';
import { requireFence } from '../../placement/rules/fence.js';
import { demand } from '../../support/errors.js';
import type { Caller } from '../../support/service.js';
import type { KeyWrite, WriteRequest } from '../messages.js';
import { tagOf, ticksPerMs } from '../stamps.js';
import type { EntryRow, NodeRow } from '../tables.js';
import { changeNode } from './node.js';
import type { Scopes } from './scopes.js';
import { contentOf, findOld, type Old, storeEntries, type Writing } from './store.js';

export interface Order extends WriteRequest {
  caller: Caller;
}

/** Stamps run out in the year 2248. */
const lastMs = Number.MAX_SAFE_INTEGER / ticksPerMs - 1e9;

/** True of a write made here that no peer can have, so that its stamp may still be lowered. */
export function isProvisional(
  { stamp, floor }: Pick<EntryRow, 'stamp' | 'floor'>,
  { trusted }: Pick<NodeRow, 'trusted'>,
) {
  return floor !== null && stamp > trusted && stamp > floor + 1;
}

/** The next stamp of the node's clock, or the least that beats `floor`. */
export function nextStamp({ tx, node }: Writing, floor: number): number {
  node.clock = Math.max(node.clock + 1, tx.now * ticksPerMs);
  return Math.max(node.clock, floor + 1);
}

/** Applies the writes of several calls, in order. */
export async function write(tx: Transaction, scopes: Scopes, orders: Order[]): Promise<undefined> {
  const blobs = new Map<string, FoundBlob>();
  const latest = new Map<string, KeyWrite>();
  for (const { caller, writes, fence } of orders) {
    if (fence) await requireFence(tx, fence);
    const files = writes.flatMap((each) => each.files?.items ?? []);
    for (const [id, blob] of files.length > 0 ? await requireFiles(tx, caller, files) : []) blobs.set(id, blob);
    for (const file of files) file.size = blobs.get(file.id)?.size ?? 0;
    for (const each of writes) {
      // It takes the place of its last write in the order, too.
      latest.delete(each.key);
      latest.set(each.key, each);
    }
  }
  await changeNode(tx, (node) => stampAndStore({ tx, node, scopes }, [...latest.values()], blobs));
}

export async function stampAndStore(writing: Writing, writes: KeyWrite[], blobs?: Map<string, FoundBlob>) {
  const { tx, node } = writing;
  if (tx.now > lastMs)
    demand(false, `The clock says ${new Date(tx.now).toISOString()}, which no stamp can hold. Set it right`);
  // Without peers or files, nothing depends on what is replaced.
  const olds = node.linked || node.filed ? await findOld(tx, writes) : new Map<string, Old>();

  const entries = writes.map((each): EntryRow => {
    const { key, ttlMs = null } = each;
    const old = olds.get(key);
    const floor = (old && isProvisional(old, node) ? old.floor : old?.stamp) ?? 0;
    const { size, files, json, bytes } = contentOf(each);
    const expiresAt = ttlMs === null || size === null ? null : tx.now + ttlMs;
    const stamp = nextStamp(writing, floor);
    return {
      seq: 0,
      key,
      stamp,
      node: node.id,
      tag: tagOf(key, node.id),
      floor,
      source: null,
      size,
      expiresAt,
      ttlMs,
      files,
      json,
      bytes,
    };
  });
  await storeEntries(writing, entries, [...olds.values()], blobs);
}
