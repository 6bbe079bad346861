import type { ShufflerContext } from './context.js';
import { destroyBatch } from './hold/disposal.js';
import { endRemoval } from './rules/configure.js';
import { readRemoved } from './rules/topics.js';

/** Takes a topic's removal one commit further. False once it has ended, or if none was begun. */
export async function continueRemoval({ db, hold }: ShufflerContext, name: string): Promise<boolean> {
  if ((await db.read((tx) => readRemoved(tx, [name]))).length === 0) return false;
  if (await (await hold.open()).write((tx) => destroyBatch(tx, name))) return true;
  // With its last topic gone, the node's next process would not scrub.
  await hold.scrub();
  await db.write((tx) => endRemoval(tx, name));
  return false;
}
