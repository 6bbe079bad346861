import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { asksMore, Sieve } from '../../dist/links/sieve.js';
import { range } from '../support/helpers.js';
import { assertProperty } from '../support/properties.js';

function sieveOf(items) {
  const hashes = items.map((item) => createHash('md5').update(item).digest());
  return new Sieve(...[0, 4].map((at) => Uint32Array.from(hashes, (hash) => hash.readUInt32LE(at))));
}

test('two sides find exactly what the other lacks, whatever they share', async () => {
  const size = fc.oneof(fc.nat(30), fc.nat(12_000));
  await assertProperty(
    fc.property(size, fc.tuple(size, size), (shared, own) => {
      const sets = own.map((count, side) => [...range(shared).map(String), ...range(count).map((n) => `${side} ${n}`)]);
      const sieves = sets.map(sieveOf);
      let round = sieves[0].begin();
      for (let turn = 1, more = true; more; turn++) {
        more = asksMore(round);
        round = sieves[turn % 2].answer(round);
        expect(turn).toBeLessThan(7);
      }
      for (const [side, { lacking }] of sieves.entries()) {
        expect([lacking.lastIndexOf(0) + 1, lacking.filter(Boolean).length]).toEqual([shared, own[side]]);
      }
    }),
    60,
  );
});

test('a round that is made up is refused, or else answered', async () => {
  const bytes = fc.uint8Array({ maxLength: 8, max: 4 });
  await assertProperty(
    fc.property(fc.record({ verdicts: bytes, sums: bytes, prints: bytes, wanted: bytes }), (round) => {
      try {
        expect(sieveOf(['a', 'b']).answer(round).wanted).toHaveLength(round.prints.length / 4);
      } catch (error) {
        expect(error.code).toBe('INVALID_ARGUMENT');
      }
    }),
    2000,
  );
});
