import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseUntrusted } from '../../dist/support/json-text.js';
import { decodePayload, encodePayload } from '../../dist/support/payload.js';
import { assertProperty, attempt, damage, damaged, jsonValue, textFrom } from './properties.js';

test('text from outside is parsed as JSON.parse would, or refused where that throws', async () => {
  await assertProperty(
    fc.property(jsonValue, fc.array(damage, { maxLength: 2 }), (given, damages) => {
      const text = damages.reduce(damaged, Buffer.from(JSON.stringify(given))).toString();
      const { value, error } = attempt(() => parseUntrusted(text, 'It', 1e6));
      if (error) expect(() => JSON.parse(text)).toThrow();
      else expect(value).toEqual(JSON.parse(text));
    }),
  );
});

test('text and values have the same limit on depth, and brackets in strings do not count', async () => {
  const nesting = fc.array(fc.boolean(), { minLength: 498, maxLength: 503 });
  await assertProperty(
    fc.property(nesting, textFrom([...'[]{}"\\']), (levels, text) => {
      const value = levels.reduce((inner, isArray) => (isArray ? [text, inner] : { [text]: inner }), text);
      const expected = levels.length > 500 ? 'INVALID_PAYLOAD' : undefined;
      expect(attempt(() => parseUntrusted(JSON.stringify(value), 'It', 1e6)).error?.code).toBe(expected);
      expect(attempt(() => encodePayload(value, 'It')).error?.code).toBe(expected);
    }),
    40,
  );
});

test('the limit on size counts bytes of UTF-8', async () => {
  await assertProperty(
    fc.property(fc.string({ unit: 'binary' }), fc.nat(40), (value, maxBytes) => {
      const text = JSON.stringify(value);
      const expected = Buffer.byteLength(text) > maxBytes ? 'TOO_LARGE' : undefined;
      expect(attempt(() => parseUntrusted(text, 'It', maxBytes)).error?.code).toBe(expected);
      expect(attempt(() => encodePayload(value, 'It', maxBytes)).error?.code).toBe(expected);
    }),
  );
});

/** The changes that the manual allows. */
function asStored(value) {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return Array.from(value, asStored);
  if (Object.prototype.toString.call(value) !== '[object Object]') return value === 0 ? 0 : value;
  const entries = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(entries.map(([name, field]) => [name, asStored(field)]));
}

test('any value at all comes back as it was given, or is refused', async () => {
  const kinds = ['BigInt', 'BoxedValues', 'Date', 'Map', 'Set', 'NullPrototype', 'SparseArray', 'TypedArray'];
  const anything = fc.anything({ maxDepth: 2, ...Object.fromEntries(kinds.map((kind) => [`with${kind}`, true])) });
  await assertProperty(
    fc.property(anything, (given) => {
      const { value, error } = attempt(() => decodePayload(encodePayload(given, 'It')));
      if (error) expect(error.code).toBe('INVALID_PAYLOAD');
      else expect(value).toEqual(asStored(given));
    }),
    1000,
  );
});
