import { expect } from './errors.js';
import type { Round } from './messages.js';

// Two sides find which items only one of them has. Each item has a random `place` and `print`, of 32 bits.
// A range is the items whose places start with the same bits, so ranges split evenly whatever the items
// are, and need no bounds. The sides take turns: each compares the other's sums with its own, and splits
// the ranges that differ, until one is small enough to list.

const [settled, split, listed] = [0, 1, 2];
const maxListed = 24;
/** The first split is wide, which saves a turn. */
const bitsAt = (depth: number) => (depth === 0 ? 8 : 4);

export class Sieve {
  /** For each item, 1 once it is known that the other side lacks it. */
  readonly lacking: Uint8Array;
  readonly #places: Uint32Array;
  readonly #prints: Uint32Array;
  /** The items that are still in question, and the range that each is in. */
  #items: Uint32Array;
  readonly #ranges: Uint32Array;
  #rangeCount = 1;
  #depth = 0;
  #listed = new Uint32Array();

  constructor(places: Uint32Array, prints: Uint32Array) {
    this.#places = places;
    this.#prints = prints;
    this.lacking = new Uint8Array(places.length);
    this.#items = new Uint32Array(places.length).map((_, item) => item);
    this.#ranges = new Uint32Array(places.length);
  }

  /** The first round, in which everything is one range. */
  begin(): Round {
    return { ...this.#judge(undefined), wanted: new Uint8Array() };
  }

  answer({ verdicts, sums, prints, wanted }: Round): Round {
    expect(
      verdicts.length === this.#rangeCount && wanted.length === this.#listed.length,
      'an answer to the last round',
    );
    for (const [index, item] of this.#listed.entries()) if (wanted[index]) this.lacking[item] = 1;
    const wants = this.#compareLists(verdicts, toWords(prints));
    this.#descend(verdicts);
    expect(sums.length === this.#rangeCount * 4, 'a sum for each part');
    return { ...this.#judge(toWords(sums)), wanted: wants };
  }

  /** Notes the items that the other side's lists lack, and gives which of theirs this side lacks. */
  #compareLists(verdicts: Uint8Array, theirs: Uint32Array): Uint8Array {
    const starts = startsOf(verdicts);
    expect(theirs.length === starts[verdicts.length], 'a print for each item listed');
    const wanted = new Uint8Array(theirs.length).fill(1);
    for (const item of this.#items) {
      const range = this.#ranges[item] as number;
      if ((verdicts[range] as number) < listed) continue;
      let [at, end] = [starts[range] as number, starts[range + 1] as number];
      while (at < end && theirs[at] !== this.#prints[item]) at++;
      if (at < end) wanted[at] = 0;
      else this.lacking[item] = 1;
    }
    return wanted;
  }

  /** Decides on each range by the other side's sum for it, and gives the sums of the parts of those that it splits. */
  #judge(theirs: Uint32Array | undefined): Omit<Round, 'wanted'> {
    const { sums, counts } = this.#tally();
    const verdicts = new Uint8Array(this.#rangeCount).map((_, range) => {
      const count = counts[range] as number;
      if (theirs && (theirs[range] === sums[range] || theirs[range] === 0)) return settled;
      return count <= maxListed ? listed + count : this.#depth < 32 ? split : settled;
    });

    const next = startsOf(verdicts);
    this.#listed = new Uint32Array(next[verdicts.length] as number);
    for (const item of this.#items) {
      const range = this.#ranges[item] as number;
      if ((verdicts[range] as number) >= listed) this.#listed[(next[range] as number)++] = item;
      else if (verdicts[range] === settled && theirs?.[range] !== sums[range]) this.lacking[item] = 1;
    }
    const prints = this.#listed.map((item) => this.#prints[item] as number);
    this.#descend(verdicts);
    return { verdicts, prints: toBytes(prints), sums: toBytes(this.#tally().sums) };
  }

  /** Goes on with just the parts of the ranges that are split. */
  #descend(verdicts: Uint8Array): void {
    const bits = bitsAt(this.#depth);
    let splits = 0;
    const firstParts = Uint32Array.from(verdicts, (verdict) => (verdict === split ? splits++ << bits : 0));
    expect(splits === 0 || this.#depth < 32, 'an end of the splitting');

    let kept = 0;
    for (const item of this.#items) {
      const range = this.#ranges[item] as number;
      if (verdicts[range] !== split) continue;
      this.#ranges[item] =
        (firstParts[range] as number) + (((this.#places[item] as number) << this.#depth) >>> (32 - bits));
      this.#items[kept++] = item;
    }
    this.#items = this.#items.subarray(0, kept);
    this.#rangeCount = splits * 2 ** bits;
    this.#depth += bits;
  }

  #tally() {
    const [sums, counts] = [new Uint32Array(this.#rangeCount), new Uint32Array(this.#rangeCount)];
    for (const item of this.#items) {
      const range = this.#ranges[item] as number;
      (sums[range] as number) += this.#prints[item] as number;
      (counts[range] as number)++;
    }
    return { sums, counts };
  }
}

/** True of a round that the other side must answer. */
export function asksMore({ sums, prints }: Round): boolean {
  return sums.length + prints.length > 0;
}

/** Where each range's list starts among all that are listed, and last, their number. */
function startsOf(verdicts: Uint8Array): Uint32Array {
  const starts = new Uint32Array(verdicts.length + 1);
  for (const [range, verdict] of verdicts.entries())
    starts[range + 1] = (starts[range] as number) + Math.max(0, verdict - listed);
  return starts;
}

function toWords(bytes: Uint8Array): Uint32Array {
  expect(bytes.length % 4 === 0, 'whole words');
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return new Uint32Array(bytes.length / 4).map((_, index) => view.getUint32(index * 4, true));
}

function toBytes(words: Uint32Array): Uint8Array {
  const view = new DataView(new ArrayBuffer(words.length * 4));
  for (const [index, word] of words.entries()) view.setUint32(index * 4, word, true);
  return new Uint8Array(view.buffer);
}
