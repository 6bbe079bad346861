import { hash } from 'node:crypto';
import zstd from 'zstd-napi/binding.js';
import type { Chunk, EncodedChunk, Parcel } from '../messages.js';

export const codecs = { none: 0, zstd: 1 };

const level = 1;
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

let scratch = new Uint8Array();

/** Compresses those of `spans` that gain by it. */
export function encode(bytes: Uint8Array, spans: Span[]): Parcel {
  const room = spans.reduce((sum, { size }) => sum + zstd.compressBound(size), 0);
  if (scratch.length < room) scratch = new Uint8Array(room);

  let end = 0;
  const chunks = spans.map((span) => {
    const { id, size } = span;
    const [start, plain] = [end, bytesOf(bytes, span)];
    const length = Math.min(compressor.compress(scratch.subarray(start), plain, level), size);
    if (length === size) scratch.set(plain, start);
    end += length;
    return { id, size, codec: length === size ? codecs.none : codecs.zstd, start, length };
  });
  return { chunks, data: scratch.slice(0, end) };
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
