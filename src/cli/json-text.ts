import { messageOf, WaybillError } from '../support/errors.js';
import type { Line } from './lines.js';

const stringOrNumber = /"[^"]*"|-?\d[\d.eE+-]*/g;

/** Parses what a user typed or saved. `what` names it in an error, and `hint` says what would be right. */
export function parseJson(text: string, what: string, hint: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw notJsonError(what, error, hint);
  }
  checkIntegers(text, what);
  return value;
}

/** Parses JSON that is spread over lines, and names the line on which it goes wrong. */
export function parseDocument(lines: Line[]): unknown {
  const join = (count: number) =>
    lines
      .slice(0, count)
      .map(({ text }) => `${text}\n`)
      .join('');
  let value: unknown;
  try {
    value = JSON.parse(join(lines.length));
  } catch (error) {
    // JSON.parse often gives no position, so find the fewest lines that already can't be right.
    let [good, bad] = [0, lines.length];
    while (bad - good > 1) {
      const middle = (good + bad) >> 1;
      if (couldBeginJson(join(middle))) good = middle;
      else bad = middle;
    }
    throw notJsonError(`Line ${lines[bad - 1]?.number}`, error, 'Mend it there.');
  }
  for (const { number, text } of lines) checkIntegers(text, `Line ${number}`);
  return value;
}

export function isJson(text: string): boolean {
  return errorIn(text) === undefined;
}

function couldBeginJson(text: string): boolean {
  const error = errorIn(text);
  return error === undefined || /end of JSON input/.test(error) || new RegExp(`position ${text.length}\\b`).test(error);
}

function errorIn(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** JSON.parse would round a long id to another one, and say nothing. */
function checkIntegers(text: string, what: string): void {
  if (!/\d{16}/.test(text)) return;
  // Escapes go first, since a pattern that steps over millions of them overflows the stack.
  for (const [token] of text.replace(/\\./g, '').matchAll(stringOrNumber)) {
    if (/^-?\d{16,}$/.test(token) && String(Number(token)) !== token) {
      throw new WaybillError(
        'INVALID_PAYLOAD',
        `${what} has the number ${token.slice(0, 40)}, which is too long to keep exactly. Put it in quotes.`,
      );
    }
  }
}

function notJsonError(what: string, error: unknown, hint: string): WaybillError {
  return new WaybillError('INVALID_PAYLOAD', `${what} is not valid JSON (${messageOf(error)}). ${hint}`);
}
