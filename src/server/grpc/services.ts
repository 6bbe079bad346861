import type { DescMethod } from '@bufbuild/protobuf';
import { servedMethods, streamsReplies, streamsRequests } from '../../engine/services.js';
import type { Address } from '../../support/network.js';
import { loadCodecs } from '../../support/wire.js';
import { maxRequestBytes } from '../check-request.js';
import type { FrontDesk } from '../front-desk.js';
import type { Listener } from '../listener.js';
import type { Settings } from '../options.js';
import type { Door } from '../reports/door.js';
import { submit, submitRoute } from '../reports/grpc.js';
import { addRoute, authorizationOf, type Route } from './handle.js';
import { createGrpcServer, listen } from './listen.js';
import { addOpenServices, limitOpenServices } from './open-services.js';
import { carry, tunnelRoute } from './tunnel.js';

/** Serves every method of the served services, with reflection and the standard health service beside them. */
export async function listenGrpc(desk: FrontDesk, address: Address, settings: Settings, door: Door): Promise<Listener> {
  const server = createGrpcServer([limitOpenServices()]);
  const codecOf = loadCodecs([...servedMethods, carry]);
  const routeOf = (method: DescMethod): Route => ({
    input: method.input,
    codec: codecOf(method),
    maxRequestBytes: maxRequestBytes(method),
    streamsRequests: streamsRequests(method),
    admit: (metadata) => desk.admit(authorizationOf(metadata)),
    run: (request, visit) => desk.call(method, request, visit),
  });

  const unary = new Map<string, Route>();
  for (const method of servedMethods) {
    const route = method === submit ? submitRoute(desk, door, codecOf(submit)) : routeOf(method);
    addRoute(server, desk, settings.requestTimeoutMs, route);
    if (!streamsReplies(method)) unary.set(route.codec.path, route);
  }
  addRoute(server, desk, settings.requestTimeoutMs, tunnelRoute(desk, unary, codecOf(carry)));

  const announceStop = addOpenServices(server);

  const { url, close } = await listen(server, address, settings.tls);
  return {
    url,
    close() {
      announceStop();
      return close();
    },
  };
}
