import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { foreverMs, formatDuration, parseDuration } from '../../dist/support/duration.js';
import { parseSize } from '../../dist/support/size.js';
import { assertProperty, attempt, textFrom } from './properties.js';

const unitMs = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 };

test('a duration is the sum of its parts', async () => {
  const part = fc.tuple(fc.nat(999), fc.constantFrom('', ' '), fc.constantFrom(...Object.keys(unitMs)));
  await assertProperty(
    fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), fc.constantFrom('', ' '), (parts, gap) => {
      const sum = parts.reduce((ms, [count, , unit]) => ms + count * unitMs[unit], 0);
      expect(parseDuration(parts.map((each) => each.join('')).join(gap))).toBe(sum);
    }),
  );
});

test('a duration reads back as it is shown', async () => {
  const ms = fc.tuple(fc.nat(5000), fc.constantFrom(...Object.values(unitMs))).map(([count, unit]) => count * unit);
  await assertProperty(
    fc.property(fc.oneof(ms, fc.integer({ min: 0, max: foreverMs })), (given) => {
      expect(parseDuration(formatDuration(given))).toBe(given);
    }),
  );
});

test('text is a duration only if all of it is numbers with units', async () => {
  const grammar = /^(\d+(\.\d+)? ?(ms|[smhdw]) ?)+$/;
  await assertProperty(
    fc.property(textFrom([...'0129.-e, smhdwMy\n', 'ms', '5s', '1h'], 4), (text) => {
      expect(parseDuration(text) !== undefined).toBe(grammar.test(text));
    }),
    3000,
  );
});

test('a size is decimal or binary as its prefix says, and a bit is an eighth of a byte', async () => {
  const factors = {
    '': 1,
    k: 1e3,
    K: 1e3,
    M: 1e6,
    G: 1e9,
    T: 1e12,
    Ki: 2 ** 10,
    Mi: 2 ** 20,
    Gi: 2 ** 30,
    Ti: 2 ** 40,
  };
  const prefixes = fc.constantFrom(...Object.keys(factors));
  await assertProperty(
    fc.property(fc.integer({ min: 1, max: 1000 }), fc.constantFrom('', ' '), prefixes, (count, gap, prefix) => {
      expect(parseSize(`${count}${gap}${prefix}B`)).toBe(count * factors[prefix]);
      expect(parseSize(`${count * 8}${gap}${prefix}bit`)).toBe(count * factors[prefix]);
      // It could mean bits or bytes.
      expect(parseSize(`${count}${gap}${prefix}b`)).toBeUndefined();
    }),
  );
});

test('whatever is taken as a duration or a size is a whole number in its range', async () => {
  const long = fc.constantFrom('9', '1s', ' ', '1.').map((piece) => piece.repeat(50_000));
  const given = fc.oneof(fc.anything(), fc.double(), textFrom([...'019. kMTiBsw', 'bit', '9'.repeat(20)], 5), long);
  await assertProperty(
    fc.property(given, (value) => {
      const [ms = 0, bytes = 1] = attempt(() => [parseDuration(value), parseSize(value)]).value;
      expect(Number.isInteger(ms) && ms >= 0 && ms <= foreverMs).toBe(true);
      expect(Number.isSafeInteger(bytes) && bytes >= 1).toBe(true);
    }),
  );
});
