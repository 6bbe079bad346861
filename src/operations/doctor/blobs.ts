import type { Blobs } from '../../blobs/client/blobs.js';
import { type Finding, ok, problem } from '../../support/findings.js';

const mostNamed = 5;

export async function checkBlobs(blobs: Blobs, quick: boolean): Promise<Finding[]> {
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
