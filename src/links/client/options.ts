import { z } from 'zod';
import { checkExpression } from '../../state/keys.js';
import type { Duration } from '../../support/duration.js';
import { clientTls, type Pem } from '../../support/network.js';
import { check, options } from '../../support/options.js';
import { linkChecks } from '../checks.js';
import type { LinkSettings } from '../messages.js';

export interface LinkOptions {
  /** One of the other node's tokens. Its `read` is what comes down, and its `write` what goes up. */
  token: string;
  /** For `grpcs://`: the authority that signed the other node's certificate, and our own if it asks for one. */
  tls?: { ca?: Pem; cert?: Pem; key?: Pem };
  /** Allows `grpc://` to another host, which sends the token and all data unencrypted. */
  insecure?: boolean;
  /** The key expressions of the state to replicate. */
  state?: string[];
}

export interface ReplicationOptions {
  /** How often this node's links compare digests. Default 5 s. */
  digestInterval?: Duration;
  /** The width of a digest's finest slice of time. Linked nodes must agree on it. Default 1 min. */
  bucket?: Duration;
  /** Nodes whose clocks are further apart exchange no state. Default 1 min. */
  maxClockSkew?: Duration;
}

const linkOptions = options({ token: z.string(), tls: clientTls, insecure: z.boolean(), state: z.array(z.string()) });

export function readLink(url: unknown, given: unknown): LinkSettings {
  const { token = '', tls, insecure = false, state = [] } = check(linkOptions, given ?? {}, 'link()');
  const settings = {
    url: typeof url === 'string' || url instanceof URL ? String(url).replace(/\/$/, '') : '-',
    ...{ token, insecure, tlsCa: tls?.ca, tlsCert: tls?.cert, tlsKey: tls?.key },
    state: [...new Set(state.map(checkExpression))],
  };
  linkChecks.LinkSettings(settings);
  return settings;
}
