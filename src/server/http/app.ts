import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import Fastify, { type FastifyInstance } from 'fastify';
import { WaybillError } from '../../support/errors.js';
import { partition } from '../../support/groups.js';
import { limits } from '../../support/limits.js';
import { type Address, formatAddress } from '../../support/network.js';
import { dashboardPlugin } from '../dashboard/plugin.js';
import type { FrontDesk } from '../front-desk.js';
import { type Listener, listenError, stopGraceMs } from '../listener.js';
import type { Settings } from '../options.js';
import type { Door } from '../reports/door.js';
import { mountPreflight, reportRoute } from '../reports/http.js';
import { blobRoutes } from './blob-routes.js';
import { sendError, useConventions } from './conventions.js';
import { gatewayRoutes } from './gateway.js';
import { jobRoutes } from './job-routes.js';
import { metricsRoute } from './metrics.js';
import { describeApi } from './openapi.js';
import { limitBodyTime } from './patience.js';
import type { Route } from './route.js';
import { mountRoute } from './route.js';
import { scheduleRoutes } from './schedule-routes.js';
import { stateRoutes } from './state-routes.js';

export async function listenHttp(desk: FrontDesk, address: Address, settings: Settings, door: Door): Promise<Listener> {
  const app = createApp(desk, settings);
  const routes: Route[] = [
    ...jobRoutes(desk),
    ...scheduleRoutes(desk),
    ...blobRoutes(desk),
    ...stateRoutes(desk),
    reportRoute(desk, door),
    metricsRoute(desk),
    ...gatewayRoutes(desk),
  ];
  const [streaming, buffered] = partition(routes, ({ streamsBody }) => streamsBody);
  for (const route of buffered) mountRoute(app, desk, route);
  app.register(async (uploads) => {
    uploads.removeAllContentTypeParsers();
    uploads.addContentTypeParser('*', (_, __, done) => done(null));
    for (const route of streaming) mountRoute(uploads, desk, route);
  });

  if (settings.dashboard) {
    app.register(dashboardPlugin(desk), { prefix: '/dashboard' });
    app.get('/', (_, reply) => reply.redirect('dashboard/'));
  }

  // These three tell nothing of what is stored, and need no token.
  const api = describeApi(routes);
  app.get('/openapi.json', async () => api);
  app.get('/healthz', async () => ({ status: 'ok' }));
  app.get('/readyz', async (_, reply) => {
    const ready = !desk.visits.stopping && (await desk.reachesDatabase());
    return reply.code(ready ? 200 : 503).send({ status: ready ? 'ok' : 'unavailable' });
  });

  mountPreflight(app, door);
  return listenOn(app, address, settings);
}

export async function listenOn(app: FastifyInstance, address: Address, settings: Settings): Promise<Listener> {
  await app.listen({ host: address.host.replace(/[[\]]/g, ''), port: address.port }).catch((error) => {
    throw listenError(address, error);
  });
  const { port } = app.server.address() as AddressInfo;
  return {
    url: `${settings.tls ? 'https' : 'http'}://${formatAddress({ ...address, port })}`,
    async close() {
      // A connection whose reply is still on its way becomes idle later.
      const sweep = setInterval(() => app.server.closeIdleConnections(), 20);
      const timer = setTimeout(() => app.server.closeAllConnections(), stopGraceMs);
      await app.close();
      clearInterval(sweep);
      clearTimeout(timer);
    },
  };
}

export function createApp(desk: FrontDesk, { tls, requestTimeoutMs }: Settings): FastifyInstance {
  const timing = {
    requestTimeout: 0,
    headersTimeout: Math.min(requestTimeoutMs, 10_000),
    connectionsCheckingInterval: Math.min(requestTimeoutMs, 1000),
  };

  const app = Fastify<Server>({
    ...((tls ? { https: { ...tls, ...timing, requestCert: tls.ca !== undefined } } : { http: timing }) as object),
    // Longer than any wait, so it ends only a client that has stopped reading.
    connectionTimeout: 6 * 60_000,
    bodyLimit: limits.maxPayloadBytes,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 3 * limits.maxKeyBytes },
    frameworkErrors: (error, _, reply) => sendError(desk, reply, error),
  });

  limitBodyTime(app.server, requestTimeoutMs);

  useConventions(app, desk);
  app.setNotFoundHandler((_, reply) => {
    const hint = 'There is no such route. See /openapi.json, and write a / in a name as %2F.';
    sendError(desk, reply, new WaybillError('NOT_FOUND', hint));
  });
  return app;
}
