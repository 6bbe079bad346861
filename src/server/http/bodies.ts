import { isUtf8 } from 'node:buffer';
import type { Files } from '../../blobs/messages.js';
import { WaybillError } from '../../support/errors.js';
import type { Payload } from '../../support/payload.js';
import type { Incoming } from './route.js';

/** `curl -d` calls its body a form, and people who use it mean JSON. */
const jsonTypes = /^(application\/(.+\+)?json|application\/x-www-form-urlencoded)\s*(;|$)/i;

export function textOf(body: Buffer | undefined): string {
  if (body && !isUtf8(body)) {
    throw new WaybillError('INVALID_PAYLOAD', 'The body is not UTF-8. Send bytes as application/octet-stream.');
  }
  return body?.toString().replace(/^\ufeff/, '') ?? '';
}

/** JSON is kept as it was written, `text/*` becomes a JSON string, and anything else stays bytes. */
export function payloadOf({ headers, body }: Incoming): Payload {
  const type = headers['content-type'];
  if (type === undefined || jsonTypes.test(type)) return body?.length ? { json: textOf(body) } : {};
  return /^text\//i.test(type) ? { json: JSON.stringify(textOf(body)) } : { bytes: new Uint8Array(body ?? []) };
}

/** A JSON object of `fields` and `payloads`. Stored JSON is spliced in unparsed, so long numbers stay exact. */
export function withPayloads(fields: object, payloads: Record<string, Payload | undefined>): string {
  let text = JSON.stringify(fields).slice(0, -1);
  for (const [name, { json, bytes } = {}] of Object.entries(payloads)) {
    if (json !== undefined) text += `,"${name}":${json}`;
    if (bytes !== undefined) text += `,"${name}Base64":"${Buffer.from(bytes).toString('base64')}"`;
  }
  return `${text}}`;
}

/** Reads one `NAME=ID`, or several. */
export function readFiles(given: unknown): Files {
  const items = [given].flat().map((text) => {
    const [, name, id] = /^(.*)=([^=]*)$/s.exec(String(text)) ?? [];
    if (name !== undefined && id !== undefined) return { name, id, size: 0 };
    throw new WaybillError('INVALID_ARGUMENT', 'Give a file as NAME=ID, with the id of a blob that you have put.');
  });
  return { items };
}

export function showFiles(files: Files | undefined): object {
  return Object.fromEntries(files?.items.map(({ name, id, size }) => [name, { id, size }]) ?? []);
}
