import { WaybillError } from '../support/errors.js';
import { canonicalize, includes } from '../support/key-expr.js';
import { limits } from '../support/limits.js';
import { isKey, quote } from '../support/names.js';

const plainChunks = /^[^/*$#?]+(\/[^/*$#?]+)*$/;

/** Sorts after any key. */
const top = '\u{10ffff}'.repeat(limits.maxKeyBytes / 4 + 1);

export function checkStateKey(key: unknown): string {
  if (isKey(key) && plainChunks.test(key)) return key;
  const hint = typeof key === 'string' && key.includes('*') ? ' Wildcards are for list, watch and deleteMatching.' : '';
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `${quote(key)} is not a valid key. Use up to ${limits.maxKeyBytes} bytes of non-empty parts joined by /, ` +
      `with no NUL and none of * $ # ?${hint}`,
  );
}

/** Gives its canonical form. */
export function checkExpression(expression: unknown): string {
  const canonical = canonicalize(expression as string);
  if (isKey(canonical)) return canonical;
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `A key expression may have ${limits.maxKeyBytes} bytes of well-formed text.`,
  );
}

/** Some keys, and a range of the index that holds them all. Both its ends are included. */
export interface Selection {
  from: string;
  to: string;
  has(key: string): boolean;
}

/** True of a key, or a key with `/**` after it. Matching any other expression takes some hundred times as long. */
export function isPlain(expression: string): boolean {
  return /^[^*]*(\*\*)?$/.test(expression);
}

/** The keys that match a canonical expression. */
export function select(expression: string): Selection {
  const wildcard = expression.search(/[*$]/);
  if (wildcard < 0) return { from: expression, to: expression, has: (key) => key === expression };

  const prefix = expression.slice(0, wildcard);
  const from = expression.startsWith('**', wildcard) ? prefix.slice(0, -1) : prefix;
  const has = isPlain(expression)
    ? (key: string) =>
        key === from || (key.startsWith(prefix) && key[wildcard] !== '@' && !key.includes('/@', wildcard))
    : (key: string) => key.startsWith(from) && includes(expression, key);
  return { from, to: prefix + top, has };
}

/** The keys that match every one of some canonical expressions, of which there is at least one. */
export function selectAll(expressions: string[]): Selection {
  const each = expressions.map(select);
  const narrowest = each.reduce((a, b) => (b.from.length > a.from.length ? b : a));
  return each.length === 1 ? narrowest : { ...narrowest, has: (key) => each.every(({ has }) => has(key)) };
}

/** Whether a key matches any of some canonical expressions. With none given, every key does. */
export function matchAny(expressions: string[] | undefined): (key: string) => boolean {
  const each = expressions?.map(select);
  return (key) => each?.some(({ has }) => has(key)) ?? true;
}
