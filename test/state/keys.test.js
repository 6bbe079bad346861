import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { select } from '../../dist/state/keys.js';
import { canonicalize, includes } from '../../dist/support/key-expr.js';
import { assertProperty } from '../support/properties.js';

const joined = (chunks) =>
  fc.array(fc.constantFrom(...chunks), { minLength: 1, maxLength: 4 }).map((parts) => parts.join('/'));
const literals = ['a', 'ab', 'a-', '@a', '\u{10ffff}'];
const inOrder = (...texts) =>
  texts.every((text, n) => n === 0 || Buffer.compare(Buffer.from(texts[n - 1]), Buffer.from(text)) <= 0);

test("a selection has exactly its expression's keys, and they are all within its range", async () => {
  await assertProperty(
    fc.property(
      joined([...literals, '*', '**', 'a$*', '$*b']).map(canonicalize),
      joined(literals),
      (expression, key) => {
        const { from, to, has } = select(expression);
        expect(has(key)).toBe(includes(expression, key));
        expect(!has(key) || inOrder(from, key, to)).toBe(true);
      },
    ),
    20_000,
  );
});
