import { opendir } from 'node:fs/promises';
import type { Blobs } from '../../blobs/client/blobs.js';
import type { Location } from '../../blobs/stores/store.js';
import { type Finding, ok, problem } from '../../support/findings.js';

const mostNamed = 5;

/** For a node that has some. `store` is absent behind a server. */
export async function checkBlobs(blobs: Blobs, store: Location | undefined, quick: boolean): Promise<Finding[]> {
  if (store?.kind === 'folder' && (await holdsNothing(store.path))) {
    return [
      problem(
        `This node has files, but ${store.path} is missing or empty.`,
        "Give --blobs if they are elsewhere. Or else mount that folder, or bring it back from a backup's blobs folder.",
      ),
    ];
  }
  // Any call makes sure that the store is this node's own.
  if (quick) return blobs.stat('any').then(() => [ok('Their store is in place. They were not read.')]);

  const { blobs: count, damaged } = await blobs.verify();
  if (damaged.length === 0) return [ok(count > 0 ? `${count} read, and none is damaged.` : 'There are none.')];
  const more = damaged.length > mostNamed ? ', and others that `waybill blobs verify` names' : '';
  return [
    problem(
      `${damaged.length} of ${count} are damaged: ${damaged.slice(0, mostNamed).join(', ')}${more}.`,
      "Put their content again, or bring their packs back from a backup's blobs folder and run `waybill blobs verify`.",
    ),
  ];
}

async function holdsNothing(folder: string): Promise<boolean> {
  try {
    for await (const _ of await opendir(folder)) return false;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  }
  return true;
}
