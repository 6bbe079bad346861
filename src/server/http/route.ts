import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest, preParsingHookHandler } from 'fastify';
import { WaybillError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import type { FrontDesk } from '../front-desk.js';
import type { Visit } from '../visit.js';

export interface Incoming {
  visit: Visit;
  params: { queue: string; id: string; name: string };
  /** Digits have become numbers, and `true` and `false` booleans. */
  query: Record<string, unknown>;
  headers: FastifyRequest['headers'];
  body: Buffer | undefined;
}

/** A route that needs a token. The OpenAPI document is made from these. */
export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** With parameters as `:name`. */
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
  handle(incoming: Incoming): Promise<string | AsyncIterable<string>>;
}

export function mountRoute(app: FastifyInstance, desk: FrontDesk, route: Route): void {
  const {
    status = 200,
    contentType = 'application/json; charset=utf-8',
    maxBodyBytes = limits.maxPayloadBytes,
  } = route;
  const visits = new WeakMap<FastifyRequest, Visit>();

  async function onRequest(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const visit = await desk.admit(request.headers.authorization);
    onFinished(request, reply, () => visit.end(desk.visits.hungUp));
    visits.set(request, visit);
    visit.hold(Math.min(Number(request.headers['content-length'] ?? 0), maxBodyBytes));
  }

  /** A body of unknown length is counted as it arrives. */
  const preParsing: preParsingHookHandler = (request, _, body, done) => {
    if (request.headers['transfer-encoding'] === undefined) return done(null, body);
    async function* counted() {
      for await (const chunk of body.iterator({ destroyOnReturn: false })) {
        visits.get(request)?.hold(chunk.length);
        yield chunk;
      }
    }
    done(
      null,
      Readable.from(counted()).on('error', () => {}),
    );
  };

  async function handler(request: FastifyRequest, reply: FastifyReply) {
    const visit = visits.get(request) as Visit;
    await visit.confirm?.();
    const { params, headers, body } = request as unknown as Incoming;
    const result = await route.handle({
      visit,
      params,
      headers,
      body,
      query: readQuery(request.query as object, route),
    });
    reply.code(status).header('content-type', contentType);
    return typeof result === 'string' ? result : Readable.from(result);
  }

  app.route({ method: route.method, url: route.path, bodyLimit: maxBodyBytes, onRequest, preParsing, handler });
}

/** A pipelined request whose reply is still queued hears nothing when its connection closes. */
function onFinished({ socket }: FastifyRequest, { raw }: FastifyReply, finish: () => void): void {
  if (socket.destroyed) finish();
  else {
    socket.setMaxListeners(0).once('close', finish);
    raw.once('close', () => {
      socket.off('close', finish);
      finish();
    });
  }
}

/** These stay text, whatever they look like. */
const textual = ['key', 'dedupe', 'debounce', 'afterName'];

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
