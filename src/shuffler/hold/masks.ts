import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';

// A stored body is AES-CFB under its lot's key, with its random position as the IV. In CFB a block depends only on the
// one before it. So rows that are laid end to end, each behind its IV, take one call in place of one each.

const cipher = 'aes-128-cfb';
const blockBytes = 16;
const unusedIv = new Uint8Array(blockBytes);

export interface Masked {
  position: Uint8Array;
  body: Uint8Array;
}

function layOut(lengths: number[]) {
  let size = 0;
  const slots = lengths.map((length) => {
    const start = size + blockBytes;
    size = start + Math.ceil(length / blockBytes) * blockBytes;
    return { iv: start - blockBytes, start, end: start + length };
  });
  return { slots, size };
}

/** A position is random bytes with the key stream added, so it is as random as they are. */
export function mask(bodies: Uint8Array[], key: Uint8Array): Masked[] {
  const { slots, size } = layOut(bodies.map(({ length }) => length));
  const plain = randomBytes(size);
  for (const [index, { start }] of slots.entries()) plain.set(bodies[index] as Uint8Array, start);
  const masked = createCipheriv(cipher, key, unusedIv).update(plain);
  return slots.map(({ iv, start, end }) => ({
    position: masked.subarray(iv, start),
    body: masked.subarray(start, end),
  }));
}

/** Gives each row its own bytes back. The rows may be any of one lot's, in any order. */
export function unmask(rows: Masked[], key: Uint8Array): void {
  const { slots, size } = layOut(rows.map(({ body }) => body.length));
  const masked = new Uint8Array(size);
  for (const [index, { iv, start }] of slots.entries()) {
    const { position, body } = rows[index] as Masked;
    masked.set(position, iv);
    masked.set(body, start);
  }
  const plain = createDecipheriv(cipher, key, unusedIv).update(masked);
  for (const [index, { start, end }] of slots.entries()) (rows[index] as Masked).body = plain.subarray(start, end);
}
