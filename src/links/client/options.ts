import { checkExpression } from '../../state/keys.js';
import type { Duration } from '../../support/duration.js';
import { clientTls, type Pem } from '../../support/network.js';
import { check, options, readAs } from '../../support/options.js';
import { parseSize, type Size } from '../../support/size.js';
import { z } from '../../support/zod.js';
import { linkChecks } from '../checks.js';
import type { LinkSettings } from '../messages.js';
import type { Role } from '../roles.js';

export interface LinkOptions {
  /** One of the other node's tokens. It needs `read` and `write` for state, `add` to forward, and `work` to pull. */
  token: string;
  /** For `grpcs://`: the authority that signed the other node's certificate, and our own if it asks for one. */
  tls?: { ca?: Pem; cert?: Pem; key?: Pem };
  /** Allows `grpc://` to another host, which sends the token and all data unencrypted. */
  insecure?: boolean;
  /** The key expressions of the state to replicate. */
  state?: string[];
  /** Queues whose jobs are added here and worked at the other node. */
  forward?: string[];
  /** Queues whose jobs are added at the other node and worked here. */
  pull?: string[];
  /** The most that it sends in each direction: bytes a second, or text such as `'2 Mbit/s'` or `'500 kB/s'`. */
  bandwidth?: number | string;
}

export interface ReplicationOptions {
  /** How often this node's links compare digests. Default 5 s. */
  digestInterval?: Duration;
  /** The width of a digest's finest slice of time. Linked nodes must agree on it. Default 1 min. */
  bucket?: Duration;
  /** Nodes whose clocks are further apart exchange no state. Default 1 min. */
  maxClockSkew?: Duration;
  /** A node has custody of its keys' files until one of a higher role has them. A server fetches them all. Default `normal`. */
  role?: Role;
  /** Above this, the node evicts the least recently used files outside its custody. No larger file is taken over a link. */
  quota?: Size;
}

/** What a link carries, and how fast. */
export const cargoShape = {
  state: z.array(z.string()),
  forward: z.array(z.string()),
  pull: z.array(z.string()),
  bandwidth: readAs("bytes a second, or text such as '2 Mbit/s' or '500 kB/s'", (value) =>
    parseSize(typeof value === 'string' ? value.replace(/bps$/, 'bit').replace(/\/s$/, '') : value),
  ),
};

const linkOptions = options({ token: z.string(), tls: clientTls, insecure: z.boolean(), ...cargoShape });

export function readLink(url: unknown, given: unknown): LinkSettings {
  const checked = check(linkOptions, given ?? {}, 'link()');
  const { token = '', tls, insecure = false, state = [], forward = [], pull = [], bandwidth } = checked;
  const settings = {
    url: typeof url === 'string' || url instanceof URL ? String(url).replace(/\/$/, '') : '-',
    ...{ token, insecure, tlsCa: tls?.ca, tlsCert: tls?.cert, tlsKey: tls?.key },
    state: [...new Set(state.map(checkExpression))],
    ...{ forward: [...new Set(forward)], pull: [...new Set(pull)], bandwidth },
  };
  linkChecks.LinkSettings(settings);
  return settings;
}
