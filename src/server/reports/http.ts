import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Shuffler } from '../../generated/waybill/v1/shuffler_pb.js';
import { WaybillError } from '../../support/errors.js';
import type { FrontDesk } from '../front-desk.js';
import type { Route } from '../http/route.js';
import { anyBytes, emptyObject } from '../http/shapes.js';
import type { Door } from './door.js';

const path = '/v1/reports';

/** `sendBeacon` always asks as if it had cookies to send. None is ever read. */
async function allowOrigin(door: Door, { headers: { origin } }: FastifyRequest, reply: FastifyReply): Promise<void> {
  reply.header('vary', 'origin');
  if (origin === undefined || !(await door.knows(origin))) return;
  reply.headers({ 'access-control-allow-origin': origin, 'access-control-allow-credentials': 'true' });
}

export function reportRoute(desk: FrontDesk, door: Door): Route {
  return {
    method: 'POST',
    path,
    summary: 'Submit a sealed envelope, with any content type. A public topic needs no token.',
    takes: anyBytes,
    gives: emptyObject,
    status: 202,
    maxBodyBytes: door.maxBytes,

    async admit(request, reply) {
      // The type means nothing here, and one that is malformed would be refused.
      request.headers['content-type'] = 'application/octet-stream';
      await allowOrigin(door, request, reply);
      if (Number(request.headers['content-length']) > door.maxBytes) {
        reply.header('connection', 'close');
        throw new WaybillError(
          'TOO_LARGE',
          `An envelope may be ${door.maxBytes} bytes here. Seal fewer reports in one.`,
        );
      }
      return door.admit(request.headers.authorization, request.socket.remoteAddress ?? '');
    },

    async handle({ visit, headers: { origin }, body }) {
      const sentToday = door.charge(visit, body?.length ?? 0);
      await desk.call(Shuffler.method.submit, { envelopes: [new Uint8Array(body ?? [])], origin, sentToday }, visit);
      return '{}';
    },
  };
}

export function mountPreflight(app: FastifyInstance, door: Door): void {
  app.options(path, { bodyLimit: 1 }, async (request, reply) => {
    await allowOrigin(door, request, reply);
    return reply
      .code(204)
      .headers({
        'access-control-allow-methods': 'POST',
        'access-control-allow-headers': 'authorization, content-type',
        'access-control-max-age': '7200',
      })
      .send();
  });
}
