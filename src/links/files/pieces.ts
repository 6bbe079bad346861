import { blobChecks } from '../../blobs/checks.js';
import { bytesOf, encode, idOf } from '../../blobs/format/codecs.js';
import { type PlacedChunk, place } from '../../blobs/format/recipe.js';
import type { Chunk, Parcel } from '../../blobs/messages.js';
import { WaybillError } from '../../support/errors.js';
import type { ChunksResponse } from '../messages.js';
import { decodeAll } from './read-local.js';

/** A piece is hashed on the engine's thread, which takes under a millisecond at this size. */
const maxPieceBytes = 512 * 1024;

/** Takes from the start of `chunks` some that follow each other in their blob. */
export function takePiece(chunks: PlacedChunk[], maxBytes: number): PlacedChunk[] {
  const start = chunks[0]?.offset ?? 0;
  const limit = start + Math.min(maxBytes, maxPieceBytes);
  let end = start;
  const past = chunks.findIndex(({ offset, size }) => {
    const fits = offset === end && (offset === start || offset + size <= limit);
    end += size;
    return !fits;
  });
  return chunks.splice(0, past < 0 ? chunks.length : past);
}

export function wrongBytesError(blob: string): WaybillError {
  return new WaybillError(
    'DAMAGED',
    `What was sent for the blob ${blob} doesn't match its id. Put its content again at the sender.`,
  );
}

/** The chunks as their sender stores them, if they are what their ids say. */
export function fromStored(wanted: Chunk[], { data, lengths, codecs }: ChunksResponse): Parcel | undefined {
  let end = 0;
  const chunks = wanted.map(({ id, size }, index) => {
    const length = lengths[index] ?? 0;
    end += length;
    return { id, size, codec: codecs[index] ?? 0, start: end - length, length };
  });
  const parcel = { chunks, data };
  for (const chunk of chunks) blobChecks.EncodedChunk(chunk);
  blobChecks.Parcel(parcel);
  return decodeAll(parcel) && parcel;
}

/** The same, from their plain bytes. */
export function fromPlain(wanted: Chunk[], bytes: Uint8Array): Parcel | undefined {
  const spans = place(wanted, 0).map(({ id, size, offset }) => ({ id, size, start: offset }));
  return spans.every((span) => idOf(bytesOf(bytes, span)) === span.id) ? encode(bytes, spans) : undefined;
}
