import { WaybillError } from './errors.js';
import { formatBytes, limits } from './limits.js';

/** A value as it travels and is stored: JSON text or raw bytes, never both. */
export interface Payload {
  json?: string;
  bytes?: Uint8Array;
}

/** Cheap, and within a factor of three of the bytes. Good for sizing batches. */
export function weightOf({ json, bytes }: Payload): number {
  return json?.length ?? bytes?.length ?? 0;
}

export function decodePayload({ json, bytes }: Payload): unknown {
  if (json !== undefined) return JSON.parse(json);
  // gRPC hands over a view of its whole message.
  return Buffer.isBuffer(bytes) ? new Uint8Array(bytes) : bytes;
}

/** `what` names the value in an error, as in "The payload". */
export function encodePayload(value: unknown, what: string, maxBytes: number = limits.maxPayloadBytes): Payload {
  if (!(value instanceof Uint8Array)) return { json: encodeJson(value, what, maxBytes) };
  checkSize(value.length, what, maxBytes);
  // A copy: the caller may reuse its buffer, and a pooled one would drag its slab across threads.
  return { bytes: new Uint8Array(value) };
}

/** JSON text for `value`. Refuses whatever JSON.stringify would drop or turn into something else. */
export function encodeJson(value: unknown, what: string, maxBytes: number): string {
  const flaw = findFlaw(value, 0);
  if (flaw) {
    const place = flaw.path.length ? ` at ${flaw.path.slice(0, 8).join('.')}` : '';
    throw new WaybillError(
      'INVALID_PAYLOAD',
      `${what} has ${flaw.found}${place}, which JSON can't hold. Convert it to plain objects, arrays, ` +
        'strings, finite numbers, booleans or null.',
    );
  }
  const json = JSON.stringify(value);
  if (json.length * 3 > maxBytes) checkSize(Buffer.byteLength(json), what, maxBytes);
  return json;
}

export function checkSize(bytes: number, what: string, maxBytes: number): void {
  if (bytes <= maxBytes) return;
  throw new WaybillError(
    'TOO_LARGE',
    `${what} is ${formatBytes(bytes)}, over the limit of ${formatBytes(maxBytes)}. ` +
      'Store large content as a file or a blob.',
  );
}

interface Flaw {
  found: string;
  path: (string | number)[];
}

function findFlaw(value: unknown, depth: number): Flaw | undefined {
  switch (typeof value) {
    case 'string':
    case 'boolean':
      return undefined;
    case 'number':
      return Number.isFinite(value) ? undefined : { found: String(value), path: [] };
    case 'object':
      return value === null ? undefined : findFlawInObject(value, depth);
    default:
      return { found: value === undefined ? 'undefined' : `a ${typeof value}`, path: [] };
  }
}

function findFlawInObject(value: object, depth: number): Flaw | undefined {
  if (depth >= limits.maxPayloadDepth) return { found: `a cycle, or over ${depth} levels of nesting`, path: [] };
  if (Array.isArray(value)) return findFlawInFields(value, value.keys(), depth);
  if (ArrayBuffer.isView(value)) return { found: 'binary data inside an object', path: [] };
  if (value instanceof Date && Number.isNaN(value.getTime())) return { found: 'an invalid Date', path: [] };
  if ('toJSON' in value && typeof value.toJSON === 'function') return findFlaw(value.toJSON(), depth + 1);

  // A Map, Set, Error, Promise and their like keep their content where JSON can't see it.
  const tag = Object.prototype.toString.call(value);
  if (tag !== '[object Object]') return { found: `a value of type ${tag.slice(8, -1)}`, path: [] };
  return findFlawInFields(value, Object.keys(value), depth);
}

function findFlawInFields(holder: object, keys: Iterable<string | number>, depth: number): Flaw | undefined {
  for (const key of keys) {
    const field = (holder as Record<string, unknown>)[key];
    // An undefined property is simply absent. In an array it would come back as null.
    const flaw = field === undefined && typeof key === 'string' ? undefined : findFlaw(field, depth + 1);
    if (flaw) return { found: flaw.found, path: [key, ...flaw.path] };
  }
  return undefined;
}
