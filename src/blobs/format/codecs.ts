import { createHash, hash } from 'node:crypto';
import zstd from 'zstd-napi/binding.js';
import type { Chunk, EncodedChunk, Parcel } from '../messages.js';
import { chunkBytes } from './chunker.js';
import { sizeOf } from './recipe.js';

export const codecs = { none: 0, zstd: 1 };

const levels = { quick: -1, tight: 1 };
/** With less than this to compress, the time doesn't matter. */
const bulkBytes = 1024 * 1024;
const [compressor, decompressor] = [new zstd.CCtx(), new zstd.DCtx()];
compressor.setParameter(zstd.CParameter.checksumFlag, 1);

export interface Span extends Chunk {
  start: number;
}

export function idOf(bytes: Uint8Array): string {
  return hash('sha256', bytes);
}

export function bytesOf(bytes: Uint8Array, { start, size }: Omit<Span, 'id'>): Uint8Array {
  return bytes.subarray(start, start + size);
}

/** Ties stored bytes to the chunk that they were made from, so that a read has only those to hash. */
function sealOf(id: string, stored: Uint8Array): string {
  return createHash('sha256').update(id).update(stored).digest('hex');
}

/** Otherwise a seal would cost a put more than it saves a read. */
function deservesSeal(size: number, length: number): boolean {
  return size >= chunkBytes.min && length <= (size * 2) / 3;
}

const scratch = new Uint8Array(zstd.compressBound(chunkBytes.max));

function compress(plain: Uint8Array, level: number): Uint8Array {
  compressor.setParameter(zstd.CParameter.compressionLevel, level);
  return scratch.subarray(0, compressor.compress2(scratch, plain));
}

/** Compresses those of `spans` that gain by it. They must be in order, since the parcel overwrites `bytes`. */
export function encode(bytes: Uint8Array, spans: Span[]): Parcel {
  const level = chooseLevel(bytes, spans);
  let end = 0;
  const chunks = spans.map((span): EncodedChunk => {
    const { id, size } = span;
    const [start, plain] = [end, bytesOf(bytes, span)];
    const packed = compress(plain, level);
    const length = Math.min(packed.length, size);
    const seal = deservesSeal(size, length) ? sealOf(id, packed) : undefined;
    bytes.set(length === size ? plain : packed, start);
    end += length;
    return { id, size, codec: length === size ? codecs.none : codecs.zstd, start, length, seal };
  });
  return { chunks, data: bytes.subarray(0, end) };
}

/** The quick level saves a third of the time. It costs a tenth more space on programs, but far more on text. */
function chooseLevel(bytes: Uint8Array, spans: Span[]): number {
  const sample = spans[spans.length >> 1];
  if (!sample || sizeOf(spans) < bulkBytes) return levels.tight;
  const lengthAt = (level: number) => compress(bytesOf(bytes, sample), level).length;
  return lengthAt(levels.quick) > 1.25 * lengthAt(levels.tight) ? levels.tight : levels.quick;
}

/**
 * Writes a chunk's bytes to `into`, which has its size. False unless they are what its id says. A seal stands for the id,
 * and Zstandard's own checksum then vouches for the decompression.
 */
export function decode(data: Uint8Array, chunk: EncodedChunk, into: Uint8Array): boolean {
  const { id, codec, start, length, seal } = chunk;
  const stored = data.subarray(start, start + length);
  if (seal !== undefined && sealOf(id, stored) !== seal) return false;
  try {
    if (codec === codecs.none) into.set(stored);
    const size = codec === codecs.none ? stored.length : decompressor.decompress(into, stored);
    return size === into.length && (seal !== undefined || idOf(into) === id);
  } catch {
    return false;
  }
}

/** The same for a chunk whose seal may itself be false. */
export function decodeStrictly(data: Uint8Array, chunk: EncodedChunk, into: Uint8Array): boolean {
  return decode(data, chunk, into) && (chunk.seal === undefined || idOf(into) === chunk.id);
}
