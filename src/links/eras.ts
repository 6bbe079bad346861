import type { Transaction } from '../db/transaction.js';
import type { StampRange } from '../state/rules/by-stamp.js';
import { add, type Grid, subtract, sumBytes, sumsOver, totalOf } from '../state/rules/digests.js';
import { ticksPerMs } from '../state/stamps.js';
import { expect } from './errors.js';

const slicesPerEra = 8;
const warmWidth = 64;
const coldSlices = 256;

/**
 * How a digest slices time, oldest first: one slice for all that is older than the rest, the cold era if
 * it is looked into, the warm era in wide slices, and the hot one by the bucket. The last takes the future too.
 */
export class Eras {
  /** How many slices are warm or hot. */
  static readonly recent = 2 * slicesPerEra;
  /** The first bucket that is not cold. */
  readonly warmFrom: number;
  readonly #grids: Grid[];
  readonly #bucketMs: number;

  constructor(now: number, bucketMs: number, coldFrom?: number) {
    const hotFrom = Math.max(Math.floor(now / bucketMs) + 1 - slicesPerEra, slicesPerEra * warmWidth);
    this.warmFrom = hotFrom - slicesPerEra * warmWidth;
    this.#bucketMs = bucketMs;
    this.#grids = [
      { from: this.warmFrom, to: hotFrom, width: warmWidth },
      { from: hotFrom, to: hotFrom + slicesPerEra, width: 1 },
    ];
    if (coldFrom === undefined || coldFrom >= this.warmFrom) return;
    this.#grids.unshift({
      from: coldFrom,
      to: this.warmFrom,
      width: Math.ceil((this.warmFrom - coldFrom) / coldSlices),
    });
  }

  async sumsOf(tx: Transaction, scope: number): Promise<number[]> {
    const last = this.#grids.at(-1);
    const [total, ...grids] = await Promise.all([
      totalOf(tx, scope),
      ...this.#grids.map((grid) => sumsOver(tx, scope, grid, grid === last)),
    ]);
    const sums = grids.flat();
    return [subtract(total, sums.reduce(add, 0)), ...sums];
  }

  /** The stamps of the slices that `differ`, with neighbours joined. */
  rangesOf(differ: boolean[]): StampRange[] {
    const starts = [0];
    for (const { from, to, width } of this.#grids) {
      for (let bucket = from; bucket < to; bucket += width) starts.push(bucket * this.#bucketMs * ticksPerMs);
    }
    const ranges: StampRange[] = [];
    for (const [slice, start] of starts.entries()) {
      const [last, end] = [ranges.at(-1), starts[slice + 1] ?? Number.MAX_SAFE_INTEGER];
      if (!differ[slice] || start === end) continue;
      if (last?.end === start) last.end = end;
      else ranges.push({ start, end });
    }
    return ranges;
  }
}

/** Each slice's sum over all channels. */
export function combine(channels: number[][]): number[] {
  return channels.reduce((all, sums) => all.map((sum, slice) => add(sum, sums[slice] as number)));
}

export function encodeSums(sums: number[]): Uint8Array {
  const bytes = Buffer.alloc(sums.length * sumBytes);
  for (const [index, sum] of sums.entries()) bytes.writeUIntLE(sum, index * sumBytes, sumBytes);
  return bytes;
}

export function decodeSums(given: Uint8Array, length: number): number[] {
  expect(given.length === length * sumBytes, 'a sum for each slice');
  const bytes = Buffer.from(given);
  return Array.from({ length }, (_, index) => bytes.readUIntLE(index * sumBytes, sumBytes));
}
