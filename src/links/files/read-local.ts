import { decode } from '../../blobs/format/codecs.js';
import { sizeOf } from '../../blobs/format/recipe.js';
import type { Parcel } from '../../blobs/messages.js';
import { readBlob } from '../../blobs/read.js';
import { hasCode } from '../../support/errors.js';
import { application } from '../../support/service.js';
import type { LinkContext } from '../context.js';

interface Range {
  blob: string;
  offset: number;
  length: number;
}

/** The stored chunks that cover a range of one of this node's blobs. */
export async function readStored({ db, openChunkStore }: LinkContext, range: Range) {
  return readBlob(db, await openChunkStore(), application, { ...range, first: true, doubted: true });
}

/** The chunks' bytes, end to end. Undefined unless they are what their ids say. */
export function decodeAll({ chunks, data }: Parcel): Buffer | undefined {
  const plain = Buffer.allocUnsafe(sizeOf(chunks));
  let end = 0;
  const sound = chunks.every((chunk) => {
    end += chunk.size;
    return decode(data, chunk, plain.subarray(end - chunk.size, end));
  });
  return sound ? plain : undefined;
}

/** Undefined if the blob has gone or is damaged, which for a basis only costs bytes. */
export async function readBasis(context: LinkContext, range: Range): Promise<Buffer | undefined> {
  try {
    const { offset, parcel } = await readStored(context, range);
    return decodeAll(parcel)?.subarray(range.offset - offset, range.offset - offset + range.length);
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND', 'DAMAGED')) return undefined;
    throw error;
  }
}
