import { inspect } from 'node:util';
import { WaybillError } from './errors.js';
import { limits } from './limits.js';

/** Parts joined by `/`. The excluded marks are kept for patterns. */
const name = /^[^/*$#?\p{Cc}\p{Cs}]+(\/[^/*$#?\p{Cc}\p{Cs}]+)*$/u;

/** Shows a user's value in a message: short, on one line, and with control codes escaped. */
export function quote(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 80, maxArrayLength: 3, breakLength: Number.POSITIVE_INFINITY });
}

/** A name is what a token's patterns match, such as a queue's or a pool's. */
export function isName(value: unknown): value is string {
  return typeof value === 'string' && Buffer.byteLength(value) <= limits.maxNameBytes && name.test(value);
}

/** A key is any text of the user's that both databases can index. */
export function isKey(value: unknown): value is string {
  if (typeof value !== 'string' || value === '' || value.includes('\0') || !value.isWellFormed()) return false;
  return value.length * 3 <= limits.maxKeyBytes || Buffer.byteLength(value) <= limits.maxKeyBytes;
}

export const aKey = `text of 1 to ${limits.maxKeyBytes} bytes, with no NUL or lone surrogate`;

export function checkKey(what: string, value: unknown): string {
  if (isKey(value)) return value;
  throw new WaybillError('INVALID_ARGUMENT', `${quote(value)} is not a valid ${what}. Use ${aKey}.`);
}

export function checkName(what: string, value: unknown): string {
  if (isName(value)) return value;
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `${quote(value)} is not a valid ${what} name. Use up to ${limits.maxNameBytes} bytes of text such as ` +
      `'emails' or 'scans/shop-7', with no empty part, no control character and none of * $ # ?`,
  );
}
