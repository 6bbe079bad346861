import * as fc from 'fast-check';
import { expect } from 'vitest';

// Every run tries the same cases. To look further: SEED=7 TIMES=100 npm run properties

const seed = Number(process.env.SEED ?? 1);
const times = Number(process.env.TIMES ?? 1);

/** Far above any sound reader's time on a crowded machine, and far below that of one that explodes. */
const patienceMs = 2000;

/** A failure names its seed, and the smallest input that was found to cause it. */
export function assertProperty(property, runs = 200) {
  return fc.assert(property, { seed, numRuns: Math.ceil(runs * times) });
}

export function sample(arbitrary, runs) {
  return fc.sample(arbitrary, { seed, numRuns: Math.ceil(runs * times) });
}

/** Gives `{ value }`, or `{ error }` if that is a refusal of the input. Any other error fails, and so does a slow answer. */
export function attempt(read) {
  const started = performance.now();
  const inTime = (outcome) => {
    expect(performance.now() - started).toBeLessThan(patienceMs);
    return outcome;
  };
  const refused = (error) => {
    if (error?.name !== 'WaybillError' || error.code === 'INTERNAL') throw error;
    return inTime({ error });
  };
  try {
    const value = read();
    return value instanceof Promise ? value.then((value) => inTime({ value }), refused) : inTime({ value });
  } catch (error) {
    return refused(error);
  }
}

/** Text made of `pieces`, which gets far deeper into a parser than random characters do. */
export function textFrom(pieces, maxLength = 12) {
  const piece = fc.oneof(
    { weight: 9, arbitrary: fc.constantFrom(...pieces) },
    fc.string({ unit: 'binary', maxLength: 1 }),
  );
  return fc.array(piece, { maxLength, size: 'max' }).map((parts) => parts.join(''));
}

/** Any value that JSON gives back as it was, so with no negative zero. */
export const jsonValue = fc.json({ stringUnit: 'binary', maxDepth: 4 }).map((text) => JSON.parse(text));

const place = fc.oneof(fc.nat(40), fc.nat(2 ** 22));
const someBytes = fc.uint8Array({ minLength: 1, maxLength: 8 });

/** A flipped bit, a cut end, or bytes put in, taken out or written over. */
export const damage = fc.oneof(
  fc.record({ at: place, flip: fc.nat(7) }),
  fc.record({ at: place, remove: fc.constantFrom(1, 4, Infinity) }),
  fc.record({ at: place, remove: fc.nat(8), insert: someBytes }),
);

export function damaged(bytes, { at, flip, remove = 1, insert = [] }) {
  const start = at % Math.max(1, bytes.length);
  const middle = flip === undefined ? insert : [bytes[start] ^ (1 << flip)];
  return Buffer.concat([bytes.subarray(0, start), Buffer.from(middle), bytes.subarray(start + remove)]);
}
