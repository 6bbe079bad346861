import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDuration } from '../../dist/support/duration.js';
import { createIdMinter } from '../../dist/support/ids.js';
import { decodePayload, encodePayload } from '../../dist/support/payload.js';
import { assertProperty } from './properties.js';

test.each([
  [250, 250],
  ['250ms', 250],
  ['1.1s', 1100],
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1h 30m', 5_400_000],
  ['4d', 345_600_000],
  ['2w', 1_209_600_000],
])('the duration %j is %i ms', (given, ms) => {
  expect(parseDuration(given)).toBe(ms);
});

test.each(['', '5', 's', '5x', '1M', '5s later', '-1s', -1, Number.NaN, Infinity, null])(
  '%j is no duration',
  (given) => {
    expect(parseDuration(given)).toBeUndefined();
  },
);

test('ids are version 7 UUIDs that rise whatever the clock does', async () => {
  await assertProperty(
    fc.property(fc.array(fc.integer({ min: -5, max: 5 }), { minLength: 1 }), (steps) => {
      let now = Date.UTC(2030, 0, 1);
      const mint = createIdMinter(() => now);
      const ids = steps.flatMap((step) => {
        now += step;
        return Array.from({ length: 1500 }, mint);
      });
      const version7 = /^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;
      return ids.every((id, index) => version7.test(id) && (index === 0 || id > ids[index - 1]));
    }),
    20,
  );
});

test('any JSON value is accepted, and comes back the same', async () => {
  await assertProperty(
    fc.property(fc.json({ stringUnit: 'binary' }), (json) => {
      expect(decodePayload(encodePayload(JSON.parse(json), 'It'))).toEqual(JSON.parse(json));
    }),
  );
});

test('a Date is stored as its ISO text, and an undefined property is left out', () => {
  expect(encodePayload({ at: new Date(0), gone: undefined }, 'It').json).toBe('{"at":"1970-01-01T00:00:00.000Z"}');
});
