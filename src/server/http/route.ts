import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest, preParsingHookHandler } from 'fastify';
import { WaybillError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import type { FrontDesk } from '../front-desk.js';
import type { Visit } from '../visit.js';
import { patiently } from './patience.js';

export interface Incoming {
  visit: Visit;
  params: { queue: string; id: string; name: string; blob: string; '*': string };
  method: string;
  /** Digits have become numbers, and `true` and `false` booleans. */
  query: Record<string, unknown>;
  headers: FastifyRequest['headers'];
  body: Buffer | undefined;
  /** In place of `body`, for a route that streams it. */
  stream: AsyncIterable<Uint8Array>;
}

export interface Reply {
  status: number;
  headers: Record<string, string | number>;
  body?: AsyncIterable<Uint8Array>;
}

/** A route that needs a token. The OpenAPI document is made from these. */
export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** With parameters as `:name`, and a key that may hold slashes as `*`. */
  path: string;
  summary: string;
  /** What each query parameter means. Any other is refused. */
  query?: Record<string, string>;
  /** JSON Schemas. */
  takes?: object;
  gives: object;
  status?: number;
  contentType?: string;
  maxBodyBytes?: number;
  /** Its body may be of any size. It counts its own memory against its token. */
  streamsBody?: boolean;
  /** In place of the usual demand for a token. */
  admit?(request: FastifyRequest, reply: FastifyReply): Promise<Visit>;
  handle(incoming: Incoming): Promise<string | AsyncIterable<string> | Reply>;
}

type Admitted = FastifyRequest & { visit: Visit };

export function mountRoute(app: FastifyInstance, desk: FrontDesk, route: Route): void {
  const {
    status = 200,
    contentType = 'application/json; charset=utf-8',
    maxBodyBytes = limits.maxPayloadBytes,
  } = route;

  async function onRequest(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const visit = await (route.admit?.(request, reply) ?? desk.admit(request.headers.authorization));
    onFinished(request, reply, () => visit.end(desk.visits.hungUp));
    (request as Admitted).visit = visit;
    if (!route.streamsBody) visit.hold(Math.min(Number(request.headers['content-length'] ?? 0), maxBodyBytes));
  }

  /** A body of unknown length is counted as it arrives. */
  const preParsing: preParsingHookHandler = (request, _, body, done) => {
    if (request.headers['transfer-encoding'] === undefined || route.streamsBody) return done(null, body);
    async function* counted() {
      for await (const chunk of body.iterator({ destroyOnReturn: false })) {
        (request as Admitted).visit.hold(chunk.length);
        yield chunk;
      }
    }
    done(
      null,
      Readable.from(counted()).on('error', () => {}),
    );
  };

  async function handler(request: FastifyRequest, reply: FastifyReply) {
    const { visit } = request as Admitted;
    await visit.confirm?.();
    const { params, method, headers, body } = request as unknown as Incoming;
    const result = await route.handle({
      visit,
      params,
      method,
      headers,
      body,
      stream: (route.streamsBody && patiently(request.raw, visit.signal)) as Incoming['stream'],
      query: readQuery(request.query as object, route),
    });
    reply.code(status).header('content-type', contentType);
    if (typeof result === 'string') return result;
    if (!('status' in result)) return Readable.from(result);
    reply.code(result.status).headers(result.headers);
    return Readable.from(result.body ?? [], { objectMode: false });
  }

  app.route({ method: route.method, url: route.path, bodyLimit: maxBodyBytes, onRequest, preParsing, handler });
}

/** A pipelined request whose reply is still queued hears nothing when its connection closes. */
function onFinished({ socket }: FastifyRequest, { raw }: FastifyReply, finish: () => void): void {
  if (socket.destroyed) finish();
  else {
    raw.on('close', finish);
    if (raw.socket) return;
    socket.setMaxListeners(0).on('close', finish);
    raw.on('close', () => socket.off('close', finish));
  }
}

/** These stay text, whatever they look like. */
const textual = ['key', 'dedupe', 'debounce', 'afterName', 'afterId', 'afterKey', 'match'];

function readQuery(given: object, { query: known = {} }: Route): Record<string, unknown> {
  const query: Record<string, unknown> = {};
  for (const [name, text] of Object.entries(given)) {
    if (!Object.hasOwn(known, name)) {
      const choices = Object.keys(known).join(', ') || 'none';
      throw new WaybillError('INVALID_ARGUMENT', `Unknown parameter ${quote(name)}. This route takes ${choices}.`);
    }
    query[name] = !textual.includes(name) && /^(-?(0|[1-9]\d*)|true|false)$/.test(text) ? JSON.parse(text) : text;
  }
  return query;
}
