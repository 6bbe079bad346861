import { demand } from '../support/errors.js';
import { isKey } from '../support/names.js';
import { isLoopback } from '../support/network.js';
import { type ServerTarget, serverTarget } from '../support/server-target.js';
import type { DestinationMessage } from './messages.js';

export const defaultTimeoutMs = 30_000;

export const isHttp = ({ url }: DestinationMessage) => /^https?:/i.test(url);

export function tlsOf({ tlsCa: ca, tlsCert: cert, tlsKey: key }: DestinationMessage) {
  return ca || cert || key ? { ca, cert, key } : undefined;
}

/** A public topic, or a Cobalt analyzer, needs no token. */
export function targetOf(to: DestinationMessage): ServerTarget {
  const target = serverTarget(to.url, { token: '-', tls: tlsOf(to), insecure: to.insecure }, 'The destination');
  return { ...target, token: to.token ?? '' };
}

/** No message repeats the URL, which may hold a secret. */
export function checkDestination(to: DestinationMessage): void {
  demand(
    isKey(to.url) && /^(grpc|http)s?:\/\//i.test(to.url),
    'A destination needs a url that starts with grpcs://, grpc://, https:// or http://',
  );
  demand(to.token === undefined || /^[!-~]+$/.test(to.token), "A destination's token must be printable ASCII");
  demand(to.timeoutMs !== 0, "A destination's timeout must be above zero");
  if (!isHttp(to)) return void targetOf(to);

  demand(URL.canParse(to.url), "The destination's URL is malformed");
  const { protocol, hostname: host, username, password } = new URL(to.url);
  demand(!to.cobalt, 'A Cobalt analyzer needs a grpcs:// or grpc:// URL');
  demand(!username && !password, "A destination's URL may hold no password. Give a token");
  if (protocol === 'https:') return;
  demand(!tlsOf(to), "A destination's tls needs an https:// URL");
  demand(
    to.insecure || isLoopback({ host, port: 0 }),
    `http:// would reach ${host} unencrypted. Use https://, or else insecure`,
  );
}
