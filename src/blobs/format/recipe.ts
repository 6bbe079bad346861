import { createHash, type Hash } from 'node:crypto';
import type { Chunk } from '../messages.js';

// A recipe lists a blob's chunks in order: for each, its 32-byte id and its size in 4 bytes, big-endian.
// The blob's id is the SHA-256 of its recipe.

const idBytes = 32;
export const entryBytes = idBytes + 4;

export interface PlacedChunk extends Chunk {
  offset: number;
}

export function encodeRecipe(chunks: readonly Chunk[]): Buffer {
  const recipe = Buffer.allocUnsafe(chunks.length * entryBytes);
  for (const [index, { id, size }] of chunks.entries()) {
    recipe.write(id, index * entryBytes, 'hex');
    recipe.writeUInt32BE(size, index * entryBytes + idBytes);
  }
  return recipe;
}

/** Reads a page of a recipe, whose first chunk is at `offset` in its blob. */
export function decodeRecipe({ offset, recipe }: { offset: number; recipe: Uint8Array }): PlacedChunk[] {
  const bytes = Buffer.from(recipe.buffer, recipe.byteOffset, recipe.length);
  const chunks: Chunk[] = [];
  for (let at = 0; at + entryBytes <= bytes.length; at += entryBytes) {
    chunks.push({ id: bytes.toString('hex', at, at + idBytes), size: bytes.readUInt32BE(at + idBytes) });
  }
  return place(chunks, offset);
}

export function place(chunks: readonly Chunk[], from: number): PlacedChunk[] {
  let end = from;
  return chunks.map(({ id, size }) => {
    end += size;
    return { id, size, offset: end - size };
  });
}

export function sizeOf(chunks: readonly { size: number }[]): number {
  return chunks.reduce((sum, { size }) => sum + size, 0);
}

/** Takes a recipe's pages in order, and gives the blob's id as its hex digest. */
export function startBlobId(): Hash {
  return createHash('sha256');
}
