import { createHash } from 'node:crypto';

// FastCDC, with a 32-bit gear hash. Blob ids depend on all of this file, so none of it may change.

export const chunkBytes = { min: 16 * 1024, usual: 64 * 1024, max: 256 * 1024 };

/** A cut is 4 times less likely than average before the usual size, and 4 times more after. High bits see most bytes. */
const [strictMask, looseMask] = [-1 << (32 - 18), -1 << (32 - 14)];

const gear = Int32Array.from({ length: 256 }, (_, byte) =>
  createHash('sha256').update(Uint8Array.of(byte)).digest().readInt32BE(),
);

/** The sizes of the chunks at the start of `bytes`. Unless they are the `last`, an undecided tail is left over. */
export function cut(bytes: Uint8Array, last: boolean): number[] {
  const sizes: number[] = [];
  for (let start = 0; bytes.length - start >= (last ? 1 : chunkBytes.max); ) {
    const usual = Math.min(start + chunkBytes.usual, bytes.length);
    const max = Math.min(start + chunkBytes.max, bytes.length);
    const end = scan(bytes, start + chunkBytes.min, usual, strictMask) || scan(bytes, usual, max, looseMask) || max;
    sizes.push(end - start);
    start = end;
  }
  return sizes;
}

/** The first cut in a range, or 0. */
function scan(bytes: Uint8Array, from: number, to: number, mask: number): number {
  const table = gear;
  let hash = 0;
  for (let at = from; at < to; at++) {
    hash = ((hash << 1) + (table[bytes[at] as number] as number)) | 0;
    if ((hash & mask) === 0) return at + 1;
  }
  return 0;
}
