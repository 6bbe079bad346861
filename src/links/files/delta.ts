import { crc32 } from 'node:zlib';
import zstd from 'zstd-napi/binding.js';
import type { Basis, Patch } from '../messages.js';

// A patch makes wanted bytes out of a basis that their receiver has. A sender that has the basis too uses it
// as a dictionary. One that hasn't gets a signature of each block of it, and looks for those, as rsync does.

export const blockBytes = { least: 64, usual: 1024 };
export const signatureBytes = 8;

const level = 3;
const [compressor, decompressor] = [new zstd.CCtx(), new zstd.DCtx()];
const none = new Uint8Array();

/** Of the rolling sum, which is a polynomial in it. */
const factor = 0x01000193;

type Signed = Pick<Basis, 'block' | 'signatures'>;

export function sign(basis: Uint8Array, block: number): Signed {
  const signatures = Buffer.allocUnsafe(Math.floor(basis.length / block) * signatureBytes);
  for (let at = 0, start = 0; at < signatures.length; at += signatureBytes, start += block) {
    signatures.writeInt32LE(sumOf(basis, start, block), at);
    signatures.writeUInt32LE(crc32(basis.subarray(start, start + block)), at + 4);
  }
  return { block, signatures };
}

export function diffWithBytes(wanted: Uint8Array, basis: Uint8Array = none): Patch {
  const room = Buffer.allocUnsafe(zstd.compressBound(wanted.length));
  return { data: room.subarray(0, compressor.compressUsingDict(room, wanted, asDictionary(basis), level)), steps: [] };
}

export function diffWithSignatures(wanted: Uint8Array, signed: Signed): Patch {
  const { block } = signed;
  const [fresh, steps]: [Uint8Array[], number[]] = [[], []];
  let done = 0;
  for (const [at, index] of findBlocks(wanted, signed)) {
    const [first = -1, count = 0] = steps.slice(-2);
    if (at === done && index === first + count && count > 0) steps[steps.length - 1] = count + 1;
    else steps.push(at - done, index, 1);
    fresh.push(wanted.subarray(done, at));
    done = at + block;
  }
  fresh.push(wanted.subarray(done));
  return { ...diffWithBytes(Buffer.concat(fresh)), steps };
}

/** Gives `length` bytes, which are the wanted ones unless two blocks had one signature, or undefined. `block` is 0 without signatures. */
export function applyPatch(
  { data, steps }: Patch,
  basis: Uint8Array,
  block: number,
  length: number,
): Buffer | undefined {
  const [fresh, made] = [Buffer.alloc(length), Buffer.alloc(length)];
  try {
    const freshLength = decompressor.decompressUsingDict(fresh, data, block === 0 ? asDictionary(basis) : none);
    let [read, written] = [0, 0];
    for (let step = 0; step < steps.length && written <= length; step += 3) {
      const [count = 0, first = 0, blocks = 0] = steps.slice(step, step + 3);
      made.set(fresh.subarray(read, read + count), written);
      made.set(basis.subarray(first * block, (first + blocks) * block), written + count);
      [read, written] = [read + count, written + count + blocks * block];
    }
    made.set(fresh.subarray(read, freshLength), written);
    return written + freshLength - read === length ? made : undefined;
  } catch {
    return undefined;
  }
}

/** Zstandard would parse bytes that begin with its magic number. */
function asDictionary(basis: Uint8Array): Uint8Array {
  return basis[0] === 0x37 && basis[1] === 0xa4 ? basis.subarray(1) : basis;
}

function sumOf(bytes: Uint8Array, start: number, length: number): number {
  let sum = 0;
  for (let at = start; at < start + length; at++) sum = (Math.imul(sum, factor) + (bytes[at] as number)) | 0;
  return sum;
}

/** Gives where each block of the basis is found, and its index. */
function findBlocks(wanted: Uint8Array, { block, signatures }: Signed): [at: number, index: number][] {
  const view = new DataView(signatures.buffer, signatures.byteOffset, signatures.length);
  const bySum = new Map<number, number>();
  // Most places are ruled out by one look at this.
  const seen = new Uint8Array(2 ** 16);
  for (let index = signatures.length / signatureBytes - 1; index >= 0; index--) {
    const sum = view.getInt32(index * signatureBytes, true);
    bySum.set(sum, index);
    seen[sum >>> 16] = 1;
  }
  let highest = 1;
  for (let power = 1; power < block && power < wanted.length; power++) highest = Math.imul(highest, factor);

  const found: [number, number][] = [];
  // Signatures can be made to match everywhere but for their CRC.
  let misses = 2 * (wanted.length / block) + 16;
  for (let at = 0; at + block <= wanted.length && misses > 0; at += block) {
    for (let sum = sumOf(wanted, at, block); at + block <= wanted.length && misses > 0; at++) {
      const index = seen[sum >>> 16] ? bySum.get(sum) : undefined;
      if (index !== undefined) {
        if (view.getUint32(index * signatureBytes + 4, true) === crc32(wanted.subarray(at, at + block))) {
          found.push([at, index]);
          break;
        }
        misses--;
      }
      sum = (Math.imul(sum - Math.imul(wanted[at] as number, highest), factor) + (wanted[at + block] ?? 0)) | 0;
    }
  }
  return found;
}
