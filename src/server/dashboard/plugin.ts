import type { DescMethod } from '@bufbuild/protobuf';
import { MethodOptions_IdempotencyLevel } from '@bufbuild/protobuf/wkt';
import type { FastifyPluginAsync, FastifyRequest } from 'fastify';
import { servedMethods } from '../../engine/services.js';
import { Analyzer } from '../../generated/waybill/v1/analyzer_pb.js';
import { Queues } from '../../generated/waybill/v1/queue_pb.js';
import { Schedules } from '../../generated/waybill/v1/schedules_pb.js';
import { State } from '../../generated/waybill/v1/state_pb.js';
import { demand } from '../../support/errors.js';
import { parseUntrusted } from '../../support/json-text.js';
import { check, options } from '../../support/options.js';
import { z } from '../../support/zod.js';
import type { FrontDesk } from '../front-desk.js';
import { blobRoutes } from '../http/blob-routes.js';
import { textOf } from '../http/bodies.js';
import { useConventions } from '../http/conventions.js';
import { gatewayRoutes } from '../http/gateway.js';
import { mountRoute, type Reply, type Route } from '../http/route.js';
import { readCookie, requireOwnPage, safetyHeaders, writeCookie } from './browser-rules.js';
import { mountPages } from './pages.js';
import { sessionMs } from './sessions.js';

/** Beside plain reads, a session may do only what the pages offer. So it can't make a token that would outlast it. */
const offered: DescMethod[] = [
  Analyzer.method.listCounts,
  Queues.method.retry,
  Queues.method.cancel,
  Queues.method.purge,
  Queues.method.configure,
  Schedules.method.delete,
  State.method.write,
];

const maxSignInBytes = 4096;
const signIn = options({ link: z.string(), token: z.string() });

/** The dashboard's pages, its sessions, and under `api/` the public API with a cookie in place of a token. */
export function dashboardPlugin(desk: FrontDesk): FastifyPluginAsync {
  const { sessions } = desk;
  const bearerOf = ({ headers }: FastifyRequest) => sessions.bearerOf(readCookie(headers));
  const admit = async (request: FastifyRequest) => desk.visits.begin(await bearerOf(request), () => bearerOf(request));

  return async (app) => {
    useConventions(app, desk);
    app.addHook('onRequest', async ({ method, headers, raw }, reply) => {
      reply.headers(safetyHeaders);
      if (method === 'GET' || method === 'HEAD') return;
      requireOwnPage(headers);
      demand(!raw.readableEnded, "Another parser has read this request's body. Mount the dashboard before it");
    });

    mountPages(app);
    for (const route of apiRoutes(desk)) mountRoute(app, desk, { ...route, path: `/api${route.path}`, admit });

    app.post('/whoami', { bodyLimit: maxSignInBytes }, async (request) => (await bearerOf(request)).token);

    app.post<{ Body: Buffer }>('/sign-in', { bodyLimit: maxSignInBytes }, async ({ headers, body }, reply) => {
      const given = check(signIn, parseUntrusted(textOf(body), 'The body', maxSignInBytes), 'The body');
      reply.header('set-cookie', writeCookie(headers, await sessions.begin(given), sessionMs));
      return {};
    });

    app.post('/sign-out', { bodyLimit: maxSignInBytes }, async ({ headers }, reply) => {
      await sessions.end(readCookie(headers));
      reply.header('set-cookie', writeCookie(headers, '', 0));
      return {};
    });
  };
}

function apiRoutes(desk: FrontDesk): Route[] {
  const methods = servedMethods.filter(
    (method) => method.idempotency === MethodOptions_IdempotencyLevel.NO_SIDE_EFFECTS || offered.includes(method),
  );
  const download = blobRoutes(desk).find(({ method, path }) => `${method} ${path}` === 'GET /v1/blobs/:blob') as Route;

  // With no name in this header, the browser takes the one that the page gives it.
  const handle: Route['handle'] = async (incoming) => {
    const reply = (await download.handle(incoming)) as Reply;
    return { ...reply, headers: { ...reply.headers, 'content-disposition': 'attachment' } };
  };
  return [...gatewayRoutes(desk, methods), { ...download, handle }];
}
