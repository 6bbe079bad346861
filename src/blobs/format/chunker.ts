import { createHash } from 'node:crypto';

// FastCDC, with a 32-bit gear hash. Blob ids depend on all of this file, so none of it may change.

export const chunkBytes = { min: 32 * 1024, usual: 48 * 1024, max: 256 * 1024 };

/** A cut is four times as likely after the usual size as before. The high bits are those that 32 bytes decide. */
const [strictMask, looseMask] = [-1 << (32 - 16), -1 << (32 - 14)];

const gear = Int32Array.from({ length: 256 }, (_, byte) =>
  createHash('sha256').update(Uint8Array.of(byte)).digest().readInt32BE(),
);

/** The sizes of the chunks at the start of `bytes`. Unless they are the `last`, an undecided tail is left over. */
export function cut(bytes: Uint8Array, last: boolean): number[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const sizes: number[] = [];
  for (let start = 0; bytes.length - start >= (last ? 1 : chunkBytes.max);) {
    const usual = Math.min(start + chunkBytes.usual, bytes.length);
    const max = Math.min(start + chunkBytes.max, bytes.length);
    const end = scan(view, start + chunkBytes.min, usual, strictMask) || scan(view, usual, max, looseMask) || max;
    sizes.push(end - start);
    start = end;
  }
  return sizes;
}

/** The first cut in a range, or 0. Taking four bytes at a time makes it half as quick again. */
function scan(view: DataView, from: number, to: number, mask: number): number {
  let hash = 0;
  for (let at = from | 0, last = (to - 4) | 0; at <= last; at = (at + 4) | 0) {
    const word = view.getInt32(at, true);
    hash = ((hash << 1) + (gear[word & 255] as number)) | 0;
    if ((hash & mask) === 0) return at + 1;
    hash = ((hash << 1) + (gear[(word >>> 8) & 255] as number)) | 0;
    if ((hash & mask) === 0) return at + 2;
    hash = ((hash << 1) + (gear[(word >>> 16) & 255] as number)) | 0;
    if ((hash & mask) === 0) return at + 3;
    hash = ((hash << 1) + (gear[word >>> 24] as number)) | 0;
    if ((hash & mask) === 0) return at + 4;
  }
  return 0;
}
