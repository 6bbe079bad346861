import { hash } from 'node:crypto';
import zstd from 'zstd-napi/binding.js';
import type { Chunk, EncodedChunk, Parcel } from '../messages.js';
import { chunkBytes } from './chunker.js';
import { sizeOf } from './recipe.js';

export const codecs = { none: 0, zstd: 1 };

const levels = { quick: -1, tight: 1 };
/** With less than this to compress, the time doesn't matter. */
const bulkBytes = 1024 * 1024;
const [compressor, decompressor] = [new zstd.CCtx(), new zstd.DCtx()];

export interface Span extends Chunk {
  start: number;
}

export function idOf(bytes: Uint8Array): string {
  return hash('sha256', bytes);
}

export function bytesOf(bytes: Uint8Array, { start, size }: Omit<Span, 'id'>): Uint8Array {
  return bytes.subarray(start, start + size);
}

const scratch = new Uint8Array(zstd.compressBound(chunkBytes.max));

/** Compresses those of `spans` that gain by it. They must be in order, since the parcel overwrites `bytes`. */
export function encode(bytes: Uint8Array, spans: Span[]): Parcel {
  const level = chooseLevel(bytes, spans);
  let end = 0;
  const chunks = spans.map((span) => {
    const { id, size } = span;
    const [start, plain] = [end, bytesOf(bytes, span)];
    const length = Math.min(compressor.compress(scratch, plain, level), size);
    bytes.set(length === size ? plain : scratch.subarray(0, length), start);
    end += length;
    return { id, size, codec: length === size ? codecs.none : codecs.zstd, start, length };
  });
  return { chunks, data: bytes.subarray(0, end) };
}

/** The quick level saves a third of the time. It costs a tenth more space on programs, but far more on text. */
function chooseLevel(bytes: Uint8Array, spans: Span[]): number {
  const sample = spans[spans.length >> 1];
  if (!sample || sizeOf(spans) < bulkBytes) return levels.tight;
  const lengthAt = (level: number) => compressor.compress(scratch, bytesOf(bytes, sample), level);
  return lengthAt(levels.quick) > 1.25 * lengthAt(levels.tight) ? levels.tight : levels.quick;
}

/** Writes a chunk's bytes to `into`, which has its size. False unless they are what its id says. */
export function decode(data: Uint8Array, { id, codec, start, length }: EncodedChunk, into: Uint8Array): boolean {
  const stored = data.subarray(start, start + length);
  try {
    if (codec === codecs.none) into.set(stored);
    const size = codec === codecs.none ? stored.length : decompressor.decompress(into, stored);
    return size === into.length && idOf(into) === id;
  } catch {
    return false;
  }
}
