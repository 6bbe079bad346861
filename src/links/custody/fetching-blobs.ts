import { isHash } from '../../blobs/names.js';
import { findBlob } from '../../blobs/rules/keeping.js';
import type { Blobs } from '../../generated/waybill/v1/blobs_pb.js';
import { matchAny } from '../../state/keys.js';
import { readNode } from '../../state/rules/node.js';
import { hasCode, WaybillError } from '../../support/errors.js';
import type { Call, Implementation } from '../../support/service.js';
import type { LinkContext } from '../context.js';
import { fromTrouble } from '../errors.js';

/** The blobs' service, but a blob that is missing or damaged is fetched over the links, and the call made again. */
export function fetchingBlobs(context: LinkContext): Implementation<typeof Blobs> {
  const { db, blobs } = context;

  async function fetch(idOrName: string, error: WaybillError, { caller, signal }: Call): Promise<void> {
    const mend = error.code === 'DAMAGED';
    const [{ linked }, here] = await db.read((tx) => Promise.all([readNode(tx), findBlob(tx, caller, idOrName)]));
    const blob = here?.id ?? idOrName;
    if (!linked || !isHash(blob)) throw error;

    const { fetchOverLinks } = await import('./fetch-over-links.js');
    const search = { blob, mend, byId: !caller.reach, isWanted: matchAny(caller.reach?.keys) };
    const { found, known, trouble } = await fetchOverLinks(context, search, signal);
    if (found) return;
    if (mend || !known) throw error;
    if (trouble?.code === 'TOO_LARGE') throw fromTrouble(trouble);
    const why = trouble?.message ?? 'No linked node that can be reached has it. Try again when the links are up.';
    throw new WaybillError('UNAVAILABLE', `The blob ${blob} is not on this node, and can't be fetched. ${why}`);
  }

  const fetching =
    <Request extends { blob: string }, Reply>(method: (request: Request, call: Call) => Promise<Reply>) =>
    (request: Request, call: Call) =>
      method(request, call).catch(async (error) => {
        if (!hasCode(error, 'NOT_FOUND', 'DAMAGED')) throw error;
        await fetch(request.blob, error, call);
        return method(request, call);
      });

  const read: typeof blobs.read = async (request, call) => {
    const reply = await blobs.read(request, call);
    if (request.offset + request.length >= reply.size) context.beingRead.delete(reply.id);
    else if (context.quotaBytes !== undefined) context.beingRead.set(reply.id, performance.now());
    return reply;
  };

  return { ...blobs, read: fetching(read), keep: fetching(blobs.keep), listChunks: fetching(blobs.listChunks) };
}
