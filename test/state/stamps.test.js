import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { beats, formatStamp } from '../../dist/state/stamps.js';
import { assertProperty } from '../support/properties.js';

const version = fc.record({
  stamp: fc.oneof(fc.constantFrom(15, 16, 2 ** 52), fc.maxSafeNat()),
  node: fc.stringMatching(/^[09af]{2}0{14}$/),
});

test('of two different writes exactly one wins, and it is the one whose stamp sorts last as text', async () => {
  await assertProperty(
    fc.property(version, version, (a, b) => {
      expect(beats(a, b)).toBe(formatStamp(a) > formatStamp(b));
      expect(beats(a, b) !== beats(b, a)).toBe(a.stamp !== b.stamp || a.node !== b.node);
    }),
    1000,
  );
});
