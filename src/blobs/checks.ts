import { demand } from '../support/errors.js';
import { isId } from '../support/ids.js';
import { batchLimits, limits } from '../support/limits.js';
import { checkKey, quote } from '../support/names.js';
import { chunkBytes } from './format/chunker.js';
import { sizeOf } from './format/recipe.js';
import type * as messages from './messages.js';
import { checkBlobName, checkFileName, isHash } from './names.js';
import { roomBytes, smallBytes, strideBytes } from './sizes.js';

// What the client classes guarantee, checked again for requests that come over a network.

const maxRunBytes = roomBytes;

export function checkHash(id: string): void {
  if (!isHash(id)) demand(false, `An id is a SHA-256 in lower-case hex, not ${quote(id)}`);
}

function checkChunk({ id, size }: messages.Chunk): void {
  checkHash(id);
  demand(size >= 1 && size <= chunkBytes.max, `A chunk has 1 to ${chunkBytes.max} bytes`);
}

/** Only a blob's last chunk may be short. That bounds the rows for each byte. */
export function checkRun(chunks: messages.Chunk[]): void {
  demand(sizeOf(chunks) <= maxRunBytes, `The chunks of one call may add up to ${maxRunBytes} bytes`);
  demand(
    chunks.slice(0, -1).every(({ size }) => size >= chunkBytes.min),
    `Only a last chunk may be under ${chunkBytes.min} bytes`,
  );
}

const checkUpload = ({ upload }: { upload: string }) => demand(isId(upload), 'An upload is named by a lower-case UUID');
const checkLoan = (loan: string) => demand(isId(loan), 'A loan is named by a lower-case UUID');
const checkBlob = ({ blob }: { blob: string }) => checkKey('blob id or name', blob);
const checkCursor = ({ afterId }: { afterId: string }) => afterId && checkHash(afterId);

/** By message name. A message's own messages are checked too. */
export const blobChecks = {
  Chunk: checkChunk,
  BlobRequest: checkBlob,
  KeepRequest: checkBlob,
  DeleteBlobRequest: checkBlob,
  ListChunksRequest: checkBlob,
  ListBlobsRequest: checkCursor,
  SupplyRequest: checkUpload,
  ReleaseLoanRequest: ({ loan }: { loan: string }) => checkLoan(loan),

  EncodedChunk(chunk: messages.EncodedChunk) {
    checkChunk(chunk);
    demand(chunk.codec <= 1 && chunk.length <= chunk.size, 'A chunk has codec 0 or 1, and is no longer for it');
    if (chunk.seal !== undefined) demand(isHash(chunk.seal), 'A seal is a SHA-256 in lower-case hex');
  },

  Parcel({ chunks, data }: messages.Parcel) {
    demand(chunks.length <= 4 * batchLimits.items && sizeOf(chunks) <= maxRunBytes, 'The parcel holds too much');
    const end = chunks.reduce((at, { start, length }) => (start === at ? at + length : Number.NaN), 0);
    demand(end === data.length, "A parcel's chunks lie end to end in its data");
  },

  Keeping({ name, loan }: messages.Keeping) {
    demand(name === undefined || loan === undefined, 'Give name or loan, not both');
    if (name !== undefined) checkBlobName(name);
    if (loan !== undefined) checkLoan(loan);
  },

  PutSmallRequest({ blobs, parcel }: messages.PutSmallRequest) {
    demand(blobs.length <= batchLimits.items, `Put up to ${batchLimits.items} blobs in one call`);
    const left = [...(parcel?.chunks ?? [])];
    for (const { chunks: count } of blobs) {
      const chunks = left.splice(0, count);
      checkRun(chunks);
      demand(
        chunks.length === count && sizeOf(chunks) <= smallBytes,
        `A small blob is whole, and up to ${smallBytes} bytes`,
      );
    }
    demand(left.length === 0, 'Every chunk must belong to a blob');
  },

  OfferRequest(request: messages.OfferRequest) {
    checkUpload(request);
    checkRun(request.chunks);
    demand(request.chunks.length > 0, 'Offer at least one chunk');
    demand(request.offset <= limits.maxBlobBytes, `A blob may have ${limits.maxBlobBytes} bytes`);
  },

  FinishRequest(request: messages.FinishRequest) {
    checkUpload(request);
    checkHash(request.id);
  },

  ReadBlobRequest(request: messages.ReadBlobRequest) {
    checkBlob(request);
    demand(request.length <= strideBytes, `Read up to ${strideBytes} bytes in one call`);
  },

  ListHoldersRequest(request: messages.ListHoldersRequest) {
    checkHash(request.chunk);
    checkCursor(request);
  },

  File({ name, id }: messages.FileMessage) {
    checkFileName(name);
    checkHash(id);
  },

  Files({ items }: messages.Files) {
    const distinct = new Set(items.map(({ name }) => name)).size === items.length;
    demand(distinct && items.length <= limits.maxFiles, `Give up to ${limits.maxFiles} files, each with its own name`);
  },
};
