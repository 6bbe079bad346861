import type { Address } from '../../support/network.js';
import { loadCodecs } from '../../support/wire.js';
import type { FrontDesk } from '../front-desk.js';
import { addRoute, type Route } from '../grpc/handle.js';
import { createGrpcServer, listen } from '../grpc/listen.js';
import { createApp, listenOn } from '../http/app.js';
import { mountRoute } from '../http/route.js';
import type { Listener } from '../listener.js';
import type { Settings } from '../options.js';
import type { Door } from './door.js';
import { submit, submitRoute } from './grpc.js';
import { mountPreflight, reportRoute } from './http.js';

export type ReportListeners = Partial<Record<'reports' | 'reportsGrpc' | 'cobalt', Listener>>;

/** Opens the ports that take reports and nothing else, and adds each to `listeners` once it is open. */
export async function listenForReports(desk: FrontDesk, door: Door, given: Settings, listeners: ReportListeners) {
  // A client certificate would name its sender, so these ports ask for none.
  const settings = { ...given, tls: given.tls && { cert: given.tls.cert, key: given.tls.key } };
  const { reports, cobalt } = settings;

  function listenGrpc(address: Address, route: Route): Promise<Listener> {
    const server = createGrpcServer();
    addRoute(server, desk, settings.requestTimeoutMs, route);
    return listen(server, address, settings.tls);
  }

  if (reports.listen) {
    const app = createApp(desk, settings);
    mountRoute(app, desk, reportRoute(desk, door));
    mountPreflight(app, door);
    app.get('/healthz', async () => ({ status: 'ok' }));
    listeners.reports = await listenOn(app, reports.listen, settings);
  }
  if (reports.grpc) {
    listeners.reportsGrpc = await listenGrpc(reports.grpc, submitRoute(desk, door, loadCodecs([submit])(submit)));
  }
  if (cobalt) {
    const { cobaltRoute } = await import('./cobalt.js');
    listeners.cobalt = await listenGrpc(cobalt.listen, cobaltRoute(desk, door, cobalt));
  }
}
