import type { FastifyError, FastifyInstance, FastifyReply } from 'fastify';
import { WaybillError } from '../../support/errors.js';
import { formatBytes, limits } from '../../support/limits.js';
import type { FrontDesk } from '../front-desk.js';
import { statuses } from '../statuses.js';

/** Each route reads its body itself, as bytes, and every failure is `{ code, message }`. */
export function useConventions(app: FastifyInstance, desk: FrontDesk): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
  app.setErrorHandler((error, _, reply) => sendError(desk, reply, error));
}

export function sendError(desk: FrontDesk, reply: FastifyReply, thrown: unknown): void {
  const { code, message } = desk.explain(fromFastify(thrown));
  const status = statuses[code][1];
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  if (status === 429 || status === 503) reply.header('retry-after', '1');
  reply.code(status).send({ code, message });
}

function fromFastify(thrown: unknown): unknown {
  const { statusCode = 500, message } = thrown as FastifyError;
  if (thrown instanceof WaybillError || statusCode >= 500) return thrown;
  if (statusCode !== 413) return new WaybillError('INVALID_ARGUMENT', `${message}.`);
  return new WaybillError(
    'TOO_LARGE',
    `The body is too large. A payload may be ${formatBytes(limits.maxPayloadBytes)}.`,
  );
}
