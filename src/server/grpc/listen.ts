import { promisify } from 'node:util';
import { Server, ServerCredentials, type ServerInterceptor } from '@grpc/grpc-js';
import { type Address, formatAddress } from '../../support/network.js';
import { type Listener, listenError, stopGraceMs } from '../listener.js';
import type { Settings } from '../options.js';

export function createGrpcServer(interceptors: ServerInterceptor[] = []): Server {
  return new Server({
    interceptors,
    'grpc.max_concurrent_streams': 20_000,
    // A client that has vanished must not keep its waits for good.
    'grpc.keepalive_time_ms': 30_000,
    'grpc.keepalive_timeout_ms': 30_000,
    'grpc.enable_channelz': 0,
  });
}

export async function listen(server: Server, address: Address, tls: Settings['tls']): Promise<Listener> {
  const security = tls
    ? ServerCredentials.createSsl(
        tls.ca ? Buffer.from(tls.ca) : null,
        [{ cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) }],
        tls.ca !== undefined,
      )
    : ServerCredentials.createInsecure();
  const port = await promisify(server.bindAsync.bind(server))(`dns:${formatAddress(address)}`, security).catch(
    (error) => {
      throw listenError(address, error);
    },
  );

  return {
    url: `${tls ? 'grpcs' : 'grpc'}://${formatAddress({ ...address, port })}`,
    close: () =>
      new Promise((resolve) => {
        const finish = () => {
          clearTimeout(timer);
          server.forceShutdown();
          resolve();
        };
        const timer = setTimeout(finish, stopGraceMs);
        server.tryShutdown(finish);
      }),
  };
}
