import type { DescMethod } from '@bufbuild/protobuf';
import { Heartbeats } from '../generated/waybill/v1/heartbeats_pb.js';
import { Tokens } from '../generated/waybill/v1/tokens_pb.js';
import { Tunnel } from '../generated/waybill/v1/tunnel_pb.js';
import { hasCode } from '../support/errors.js';
import type { ServerTarget } from '../support/server-target.js';
import { loadCodecs } from '../support/wire.js';
import { GrpcClient } from './grpc-client.js';
import { mapMethods, servedMethods, servedServices } from './services.js';

/** Connects to a node's servers, and checks that one of them accepts the token. */
export async function connectToServer(target: ServerTarget, timeoutMs: number) {
  const codecOf = loadCodecs([...servedMethods, Tunnel.method.carry]);
  const client = new GrpcClient(target, codecOf(Tunnel.method.carry));
  const services = mapMethods(servedServices, (method) =>
    client.methodFor(method, codecOf(method), timeouts(timeoutMs).get(method)),
  );

  for (let tried = 1; ; tried++) {
    try {
      await services.tokens.identify({});
      return { services, close: async () => client.close() };
    } catch (error) {
      if (hasCode(error, 'UNAVAILABLE') && tried < target.addresses.length) continue;
      client.close();
      throw error;
    }
  }
}

/** The calls that must notice a server that has hung. A heartbeat then still has time to try another. */
function timeouts(timeoutMs: number) {
  return new Map<DescMethod, (request: never) => number>([
    [Heartbeats.method.beat, ({ leaseMs }: { leaseMs: number }) => leaseMs / 3],
    [Heartbeats.method.disconnect, () => 1000],
    [Tokens.method.identify, () => timeoutMs],
  ]);
}
