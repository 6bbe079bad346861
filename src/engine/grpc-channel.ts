import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { Client, credentials } from '@grpc/grpc-js';
import type { ServerTarget } from '../support/server-target.js';
import { maxReplyBytes } from '../support/wire.js';

const channelOptions = {
  'grpc.max_receive_message_length': maxReplyBytes,
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 1000,
  'grpc.keepalive_time_ms': 10_000,
  'grpc.keepalive_timeout_ms': 20_000,
  'grpc-node.flow_control_window': 4 * 1024 * 1024,
  'grpc.use_local_subchannel_pool': 1,
  // The token must go to the address given, and not to a proxy named in the environment.
  'grpc.enable_http_proxy': 0,
  // Which calls are safe to repeat is decided in retry.ts.
  'grpc.enable_retries': 0,
  'grpc.enable_channelz': 0,
  'grpc.service_config_disable_resolution': 1,
};

/** A connection to one `host:port`, which is made when it is first used, and again whenever it is lost. */
export function createChannel(address: string, tls: ServerTarget['tls']): Client {
  if (!tls) return new Client(`dns:${address}`, credentials.createInsecure(), channelOptions);
  const host = address.replace(/:\d+$|[[\]]/g, '');
  const [ca, key, cert] = [tls.ca, tls.key, tls.cert].map((pem) => (pem === undefined ? null : Buffer.from(pem)));
  const security = credentials.createSsl(ca, key, cert, {
    checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
  });
  // grpc-js always names the server in its greeting, where Node.js refuses an IP address. The certificate
  // is held to `host` all the same.
  const naming = isIP(host) ? { 'grpc.ssl_target_name_override': 'unnamed.invalid' } : {};
  return new Client(`dns:${address}`, security, { ...channelOptions, ...naming });
}
