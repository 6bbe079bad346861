import {
  create,
  type DescField,
  type DescMessage,
  type DescMethod,
  fromJson,
  type JsonValue,
  ScalarType,
  toJsonString,
} from '@bufbuild/protobuf';
import { servedMethods, streamsReplies, streamsRequests } from '../../engine/services.js';
import { limitJsonItems } from '../../support/count-items.js';
import { messageOf, WaybillError } from '../../support/errors.js';
import { parseUntrusted } from '../../support/json-text.js';
import { limits } from '../../support/limits.js';
import { maxRequestBytes } from '../check-request.js';
import type { FrontDesk } from '../front-desk.js';
import { textOf } from './bodies.js';
import type { Route } from './route.js';
import { objectOf } from './shapes.js';

/** Room for the largest payload in base64. */
const largestBodyBytes = limits.maxPayloadBytes * 1.5;

/** Every method that takes one request, as `POST /<service>/<method>`, in protobuf's JSON form. A stream is one reply a line. */
export function gatewayRoutes(desk: FrontDesk, methods = servedMethods): Route[] {
  return methods
    .filter((method) => !streamsRequests(method))
    .map((method) => {
      const encode = (reply: unknown) =>
        toJsonString(method.output, create(method.output, reply as never), { alwaysEmitImplicit: true });

      async function* lines(replies: AsyncIterable<unknown>) {
        // The headers leave with the first bytes, and a first reply may be long in coming.
        yield '\n';
        for await (const reply of replies) yield `${encode(reply)}\n`;
      }

      return {
        method: 'POST',
        path: `/${method.parent.typeName}/${method.name}`,
        summary: `The gRPC method ${method.name}, as JSON. The proto files describe it.`,
        takes: schemaOf(method.input),
        gives: schemaOf(method.output),
        contentType: streamsReplies(method) ? 'application/x-ndjson' : undefined,
        maxBodyBytes: Math.min(maxRequestBytes(method), largestBodyBytes),
        async handle({ body, visit }) {
          const result: unknown = desk.call(method, decode(method, textOf(body)), visit);
          return streamsReplies(method) ? lines(result as AsyncIterable<unknown>) : encode(await result);
        },
      };
    });
}

function decode({ input }: DescMethod, text: string): never {
  const json = parseUntrusted(text || '{}', 'The body', largestBodyBytes) as JsonValue;
  limitJsonItems(json);
  try {
    return toPlain(fromJson(input, json)) as never;
  } catch (error) {
    throw new WaybillError('INVALID_ARGUMENT', `${messageOf(error).slice(0, 500)}.`);
  }
}

/** Only the message's own fields. JSON can spell a lone surrogate, which protobuf's text can't hold. */
function toPlain(value: unknown): unknown {
  if (typeof value === 'string') return value.toWellFormed();
  if (typeof value !== 'object' || value instanceof Uint8Array) return value;
  if (Array.isArray(value)) return value.map(toPlain);
  const fields = Object.entries(value as object).filter(([name]) => name[0] !== '$');
  return Object.fromEntries(fields.map(([name, field]) => [name, toPlain(field)]));
}

function schemaOf({ fields }: DescMessage): object {
  const schemaOfField = (field: DescField) => {
    const item = field.message ? schemaOf(field.message) : schemaOfScalar(field.scalar);
    return field.fieldKind === 'list' ? { type: 'array', items: item } : item;
  };
  return objectOf(Object.fromEntries(fields.map((field) => [field.jsonName, schemaOfField(field)])));
}

function schemaOfScalar(scalar: ScalarType | undefined): object {
  if (scalar === ScalarType.BYTES) return { type: 'string', contentEncoding: 'base64' };
  return { type: scalar === ScalarType.STRING ? 'string' : scalar === ScalarType.BOOL ? 'boolean' : 'number' };
}
