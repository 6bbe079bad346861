import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../db/database.js';
import type { Selection } from '../state/keys.js';
import { readFewWrites, readWrites, type StampRange } from '../state/rules/by-stamp.js';
import { fingerprints } from '../state/stamps.js';
import type { Extent } from './messages.js';
import { Sieve } from './sieve.js';

/** A pass stops loading after this many writes, and the next goes on from there. */
const maxWrites = 2 ** 20;

/** One side of one pass of anti-entropy: a channel's writes in some ranges of time, and which the other side lacks. */
export class Pass {
  readonly extent: Extent = { until: Number.MAX_SAFE_INTEGER, newest: 0 };
  readonly #ranges: StampRange[];
  #stamps = new Float64Array();
  #places = new Uint32Array();
  #prints = new Uint32Array();
  #length = 0;
  /** Any number of other writes may lie between two of these, so they make no runs. */
  #sparse = false;
  #sieve: Sieve | undefined;

  private constructor(ranges: StampRange[]) {
    this.#ranges = ranges;
  }

  static async load(
    db: Database,
    keys: Selection,
    ranges: StampRange[],
    salt: string,
    signal: AbortSignal,
  ): Promise<Pass> {
    const pass = new Pass(ranges);
    const few = await db.read((tx) => readFewWrites(tx, keys, ranges));
    if (few) {
      pass.#append(few, fingerprints(salt, few));
      pass.#sparse = true;
      return pass;
    }

    for (const whole of ranges) {
      for (let range: StampRange | undefined = whole; range; await nextTurn()) {
        signal.throwIfAborted();
        const from: StampRange = range;
        if (pass.#length >= maxWrites) {
          pass.extent.until = Math.max(from.start, (ranges[0] as StampRange).start + 1);
          return pass;
        }
        const { writes, rest } = await db.read((tx) => readWrites(tx, keys, from));
        pass.#append(writes, fingerprints(salt, writes));
        range = rest;
      }
    }
    return pass;
  }

  /** Agrees on what the pass covers. Writes newer than any of the other side's need no search, so a cut fill resumes cheaply. */
  meet(theirs: Extent): Sieve {
    this.extent.until = Math.min(this.extent.until, theirs.until);
    const stamps = this.#stamps.subarray(0, this.#length);
    this.#length = stamps.findLastIndex((stamp) => stamp < this.extent.until) + 1;
    const searched = stamps.findLastIndex((stamp) => stamp <= theirs.newest && stamp < this.extent.until) + 1;
    this.#sieve = new Sieve(this.#places.subarray(0, searched), this.#prints.subarray(0, searched));
    return this.#sieve;
  }

  /** The stamps of the writes that the other side lacks, as runs. */
  lacking(): StampRange[] {
    const runs: StampRange[] = [];
    const ranges = this.#ranges.values();
    let [run, rangeEnd]: [StampRange | undefined, number] = [undefined, 0];
    for (let item = 0; item < this.#length; item++) {
      const stamp = this.#stamps[item] as number;
      for (; stamp >= rangeEnd; run = undefined) rangeEnd = (ranges.next().value as StampRange).end;
      if (this.#sieve?.lacking[item] === 0) run = undefined;
      else if (run && !this.#sparse) run.end = stamp + 1;
      else if (stamp >= (runs.at(-1)?.end ?? 0)) {
        run = { start: stamp, end: stamp + 1 };
        runs.push(run);
      }
    }
    return runs;
  }

  #append(writes: { stamp: number }[], prints: Buffer): void {
    const length = this.#length + writes.length;
    if (length > this.#stamps.length) {
      const room = Math.max(length, Math.min(4 * length, maxWrites));
      this.#stamps = grow(this.#stamps, new Float64Array(room));
      this.#places = grow(this.#places, new Uint32Array(room));
      this.#prints = grow(this.#prints, new Uint32Array(room));
    }
    for (const [index, { stamp }] of writes.entries()) {
      this.#stamps[this.#length] = stamp;
      this.#places[this.#length] = prints.readUInt32LE(index * 16);
      this.#prints[this.#length++] = prints.readUInt32LE(index * 16 + 4);
      this.extent.newest = stamp;
    }
  }
}

function grow<Numbers extends Float64Array | Uint32Array>(from: Numbers, to: Numbers): Numbers {
  to.set(from);
  return to;
}
