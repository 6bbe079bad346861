import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalize, includes, intersects, isValid } from 'waybill/key-expr';
import { failure } from './helpers.js';
import { assertProperty } from './properties.js';

test.each([
  ['scans/*', 'scans/shop-7', true],
  ['scans/*', 'scans', false],
  ['scans/*', 'scans/a/b', false],
  ['scans/**', 'scans', true],
  ['scans/**', 'scansx', false],
  ['shop-$*/in', 'shop-7/in', true],
  ['**', 'a/@secret', false],
  ['a/@secret/*', 'a/@secret/b', true],
  ['a.c', 'abc', false],
  ['scans/*', 'scans/**', false],
])('includes(%s, %s) is %s', (pattern, key, expected) => {
  expect(includes(pattern, key)).toBe(expected);
});

test('there is one way to write an expression, and some text is none', () => {
  expect(['a/$*$*b', '$*/x', '**/**/a', '**/*/**/*'].map(canonicalize)).toEqual(['a/$*b', '*/x', '**/a', '*/*/**']);
  expect(['*/**', '**/*', '', 'a//b', 'a*', 'a?', '$', undefined].filter(isValid)).toEqual(['*/**']);
  expect(() => canonicalize('scans*')).toThrow(failure('INVALID_ARGUMENT', /not a key expression/));
});

test('both relations agree with trying every short key', async () => {
  const chunks = ['a', 'b', 'ab', 'ba', '@a'];
  const keysOf = (length) =>
    length === 0 ? [[]] : keysOf(length - 1).flatMap((key) => chunks.map((one) => [...key, one]));
  const keys = [1, 2, 3, 4].flatMap(keysOf).map((key) => `/${key.join('/')}`);
  const asRegExp = { '*': '/[^@/]+', '**': '(/[^@/]+)*', 'a$*': '/a[^/]*', '$*b': '/[^@/]*b' };
  const matching = (parts) => {
    const regExp = new RegExp(`^${parts.map((part) => asRegExp[part] ?? `/${part}`).join('')}$`);
    return keys.filter((key) => regExp.test(key));
  };
  const expression = fc.array(fc.constantFrom(...chunks, ...Object.keys(asRegExp)), { minLength: 1, maxLength: 3 });

  await assertProperty(
    fc.property(expression, expression, (a, b) => {
      const [ofA, ofB] = [new Set(matching(a)), matching(b)];
      expect(intersects(a.join('/'), b.join('/'))).toBe(ofB.some((key) => ofA.has(key)));
      if (includes(a.join('/'), b.join('/'))) expect(ofB.every((key) => ofA.has(key))).toBe(true);
      for (const key of ofB.slice(0, 5)) expect(includes(a.join('/'), key.slice(1))).toBe(ofA.has(key));
    }),
    2000,
  );
});

test('a pattern built to make matching explode is answered', () => {
  expect(intersects(`${'**/a/'.repeat(200)}b`, `${'a/'.repeat(500)}c`)).toBe(false);
  expect(includes(`${'a$*'.repeat(200)}b`, 'a'.repeat(1000))).toBe(false);
});
