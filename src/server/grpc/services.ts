import { servedMethods, streamsRequests } from '../../engine/services.js';
import type { Address } from '../../support/network.js';
import { loadCodecs } from '../../support/wire.js';
import { maxRequestBytes } from '../check-request.js';
import type { FrontDesk } from '../front-desk.js';
import type { Listener } from '../listener.js';
import type { Settings } from '../options.js';
import type { Door } from '../reports/door.js';
import { submit, submitRoute } from '../reports/grpc.js';
import { addRoute } from './handle.js';
import { createGrpcServer, listen } from './listen.js';
import { addOpenServices, limitOpenServices } from './open-services.js';

/** Serves every method of the served services, with reflection and the standard health service beside them. */
export async function listenGrpc(desk: FrontDesk, address: Address, settings: Settings, door: Door): Promise<Listener> {
  const server = createGrpcServer([limitOpenServices()]);
  const codecOf = loadCodecs(servedMethods);
  addRoute(server, desk, settings.requestTimeoutMs, submitRoute(desk, door, codecOf(submit)));
  for (const method of servedMethods.filter((each) => each !== submit)) {
    addRoute(server, desk, settings.requestTimeoutMs, {
      input: method.input,
      codec: codecOf(method),
      maxRequestBytes: maxRequestBytes(method),
      streamsRequests: streamsRequests(method),
      admit: (metadata) => desk.admit(metadata.get('authorization')[0]?.toString()),
      run: (request, visit) => desk.call(method, request, visit),
    });
  }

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
