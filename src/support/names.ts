import { inspect } from 'node:util';
import { WaybillError } from './errors.js';
import { limits } from './limits.js';

/** Parts joined by `/`. The excluded marks are kept for patterns. */
const name = /^[^/*$#?\p{Cc}\p{Cs}]+(\/[^/*$#?\p{Cc}\p{Cs}]+)*$/u;

/** Shows a user's value in a message: short, on one line, and with control codes escaped. */
export function quote(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 80, maxArrayLength: 3, breakLength: Number.POSITIVE_INFINITY });
}

export function checkName(what: string, value: unknown): string {
  if (typeof value === 'string' && Buffer.byteLength(value) <= limits.maxNameBytes && name.test(value)) return value;
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `${quote(value)} is not a valid ${what} name. Use up to ${limits.maxNameBytes} bytes of text such as ` +
      `'emails' or 'scans/shop-7', with no empty part, no control character and none of * $ # ?`,
  );
}
