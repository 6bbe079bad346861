import { WaybillError } from './errors.js';
import { quote } from './names.js';

// A key is non-empty chunks joined by `/`. In an expression `*` is one chunk, `**` any number of
// chunks, and `$*` any run of characters in a chunk. No wildcard matches a chunk that starts with `@`.

const wellFormedChunk = /^(?:\*\*?|(?:[^*$#?\0]|\$\*)+)$/;
const maxLength = 4096;

/** The one way to write `expression`. Throws if it is not a key expression. */
export function canonicalize(expression: string): string {
  return chunksOf(expression).join('/');
}

/** True if `expression` is well formed, and in its canonical form. */
export function isValid(expression: string): boolean {
  return parse(expression)?.join('/') === expression && expression !== undefined;
}

/** True if some key matches both. */
export function intersects(a: string, b: string): boolean {
  return align(chunksOf(a), chunksOf(b), '**', true, (left, right) => chunksAlign(left, right, true));
}

/** True if `a` matches every key that `b` does. */
export function includes(a: string, b: string): boolean {
  return align(chunksOf(a), chunksOf(b), '**', false, (left, right) => chunksAlign(left, right, false));
}

function chunksOf(expression: string): string[] {
  const chunks = parse(expression);
  if (chunks) return chunks;
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `${quote(expression)} is not a key expression. Join non-empty parts with /, and use * for one part, ` +
      '** for any number, and $* within a part.',
  );
}

function parse(expression: unknown): string[] | undefined {
  if (typeof expression !== 'string' || expression.length > maxLength) return undefined;
  const chunks: string[] = [];
  for (const written of expression.split('/')) {
    if (!wellFormedChunk.test(written)) return undefined;
    const chunk = written.replace(/(\$\*)+/g, '$1').replace(/^\$\*$/, '*');
    if (chunks.at(-1) !== '**' || (chunk !== '*' && chunk !== '**')) chunks.push(chunk);
    else if (chunk === '*') chunks.splice(-1, 0, chunk);
  }
  return chunks;
}

function chunksAlign(a: string, b: string, bothWays: boolean): boolean {
  if (a === b) return true;
  if (a[0] === '@' || b[0] === '@' || !(a + b).includes('*')) return false;
  const characters = (chunk: string) => [...chunk.replaceAll('$', '')];
  return align(characters(a), characters(b), '*', bothWays, (left, right) => left === right);
}

/**
 * Whether two sequences can be matched up, in time proportional to the product of their lengths.
 * A `run` in `a` takes any number of `b`'s items; with `bothWays`, one in `b` takes `a`'s too.
 */
function align(a: string[], b: string[], run: string, bothWays: boolean, same: (a: string, b: string) => boolean) {
  const takes = (item: string | undefined) => item !== undefined && (run === '*' || item[0] !== '@');

  // row[j] says whether a[i..] matches b[j..], and below[j] the same for i + 1.
  let below: boolean[] = [];
  for (let i = a.length; i >= 0; i--) {
    const row = Array<boolean>(b.length + 1).fill(false);
    for (let j = b.length; j >= 0; j--) {
      const [left, right] = [a[i], b[j]];
      const leftRuns = left === run && (below[j] || (takes(right) && row[j + 1]));
      const rightRuns = bothWays && right === run && (row[j + 1] || (takes(left) && below[j]));
      const paired =
        left === undefined || right === undefined
          ? left === right
          : left !== run && right !== run && below[j + 1] && same(left, right);
      row[j] = Boolean(leftRuns || rightRuns || paired);
    }
    below = row;
  }
  return below[0] === true;
}
