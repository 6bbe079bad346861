import { isIn } from '../../blobs/rules/access.js';
import { findBlob } from '../../blobs/rules/keeping.js';
import { audiencesFor } from '../../blobs/rules/refs.js';
import type { Transaction } from '../../db/transaction.js';
import { queuesOfAway } from '../../queue/relay/away.js';
import { isOwedTo } from '../../queue/relay/owed.js';
import { attachedTo, givenTo } from '../../queue/rules/files.js';
import { holderOfKey } from '../../state/rules/mentions.js';
import { application } from '../../support/service.js';
import type { Claim } from '../messages.js';
import { type Peer, shares } from '../peer.js';

/**
 * The blob that a peer asks for, if its claim is good. A job or a key gives it only the blobs that this node
 * holds for that very job or key. Else anyone who may write a key could name another's blob in it.
 */
export async function findClaimed(tx: Transaction, peer: Peer, claim: Claim | undefined) {
  if (!claim) return undefined;
  const { blob: id, job, key } = claim;
  if (job === undefined && key === undefined) return findBlob(tx, peer.reader, id);
  const blob = await findBlob(tx, application, id);
  if (!blob) return undefined;

  if (job === undefined) {
    const audiences = await audiencesFor(tx, holderOfKey(key as string), blob.seq);
    return shares(peer, key as string) && audiences.some((audience) => isIn(peer.reader, audience)) ? blob : undefined;
  }
  const isAway = (await queuesOfAway(tx, [peer.number], [job])).size > 0;
  const holder = isAway ? givenTo(job) : (await isOwedTo(tx, peer.number, job)) ? attachedTo(job) : undefined;
  return holder && (await audiencesFor(tx, holder, blob.seq)).length > 0 ? blob : undefined;
}
