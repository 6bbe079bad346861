import { WaybillError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { aKey, isKey, quote } from '../support/names.js';

/** The id of a chunk or a blob. */
export function isHash(value: unknown): value is string {
  return typeof value === 'string' && /^[0-9a-f]{64}$/.test(value);
}

export function checkBlobName(name: unknown): string {
  if (isKey(name) && !isHash(name.toLowerCase())) return name;
  throw new WaybillError('INVALID_ARGUMENT', `${quote(name)} can't name a blob. Use ${aKey}, that is not like an id.`);
}

/** Gives an id in lower case, and a name as it is. */
export function checkIdOrName(blob: unknown): string {
  if (isKey(blob)) return isHash(blob.toLowerCase()) ? blob.toLowerCase() : blob;
  throw new WaybillError('INVALID_ARGUMENT', `A blob is given by its id or its name, not ${quote(blob)}.`);
}

/** Handlers join these to their folders, so none may lead out of one. */
export function checkFileName(name: unknown): string {
  const plain = isKey(name) && Buffer.byteLength(name) <= limits.maxNameBytes && !/^\.\.?$|[/\\\p{Cc}]/u.test(name);
  if (plain) return name;
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `${quote(name)} is not a valid file name. Use up to ${limits.maxNameBytes} bytes, with no slash, backslash or ` +
      'control character, other than . and ..',
  );
}
