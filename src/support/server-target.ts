import { WaybillError } from './errors.js';
import { type Address, formatAddress, isLoopback, parseAddress } from './network.js';

export interface ServerTarget {
  kind: 'grpc';
  /** Servers of one node. A call goes to the one that last worked. */
  addresses: string[];
  token: string;
  /** PEM texts. Absent for no TLS. */
  tls?: { ca?: string; cert?: string; key?: string };
}

const defaultPort = 7420;

interface Given extends Partial<Pick<ServerTarget, 'token' | 'tls'>> {
  insecure?: boolean;
}

/** Reads `grpc://host:port` or `grpcs://…`, with commas between several servers of one node. */
export function serverTarget(url: string, { token, tls, insecure }: Given, where = 'open()'): ServerTarget {
  const invalid = (problem: string) => new WaybillError('INVALID_ARGUMENT', `${where}: ${problem}.`);
  const secure = /^grpcs:/i.test(url);
  const addresses = url
    .replace(/\/$/, '')
    .split(',')
    .map((part) => parseAddress(part.trim().replace(secure ? /^grpcs:\/\//i : /^grpc:\/\//i, ''), defaultPort));
  if (!addresses.every((address): address is Address => address !== undefined)) {
    throw invalid("a server's URL is grpcs://host:port, or grpcs://one:port,two:port. The token is an option");
  }

  const distant = addresses.find((address) => !isLoopback(address));
  if (!secure && tls) throw invalid('tls needs a grpcs:// URL');
  if (!secure && distant && !insecure) {
    throw invalid(
      `grpc:// would send the token to ${distant.host} unencrypted. Use grpcs://, or else insecure (--insecure)`,
    );
  }
  const secret = token?.trim() ?? '';
  if (!/^[!-~]+$/.test(secret)) {
    throw new WaybillError(
      'UNAUTHENTICATED',
      `${where}: a server needs a token. Pass { token }${where === 'open()' ? ', or set WAYBILL_TOKEN' : ''}.`,
    );
  }
  return {
    kind: 'grpc',
    addresses: addresses.map(formatAddress),
    token: secret,
    tls: secure ? (tls ?? {}) : undefined,
  };
}
