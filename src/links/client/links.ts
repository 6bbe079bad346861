import type { WaybillError } from '../../support/errors.js';
import { checkKey } from '../../support/names.js';
import { fromTrouble } from '../errors.js';
import type { LinkInfo } from '../messages.js';
import type { Session } from './session.js';

export interface LinkStatus {
  connected: boolean;
  /** The changes here that the other side is not known to have. */
  pending: number;
  /** Over all of its connections. */
  bytesSent: number;
  bytesReceived: number;
  /** Why its last connection or attempt ended, unless a later one has caught up. */
  lastError: WaybillError | undefined;
}

export interface LinkRecord extends Omit<LinkStatus, 'pending'> {
  /** The URL of a link that goes out, or the name of the token of one that comes in. */
  name: string;
  direction: 'out' | 'in';
  /** The other node's id, once it has connected. */
  node: string | undefined;
  state: string[];
  lastSeenAt: Date | undefined;
  /** Only for a link that goes out. */
  pending: number | undefined;
}

/** This node's links, in both directions. */
export class Links {
  readonly #session: Session;

  /** @internal */
  constructor(session: Session) {
    this.#session = session;
  }

  list(): Promise<LinkRecord[]> {
    return this.#session.gate.pass(async () => (await this.#session.links.list({ name: '' })).links.map(toLinkRecord));
  }

  /**
   * Removes the records and digests of the links with this name or node id. False if there were none.
   * One that still runs comes back, so close it or revoke its token first.
   */
  forget(name: string): Promise<boolean> {
    return this.#session.gate.pass(
      async () => (await this.#session.links.forget({ name: checkKey('link name', name) })).forgotten > 0,
    );
  }

  /** Gives this node a new id. A copy of another node's data needs that before both can be linked. */
  renewNodeId(): Promise<string> {
    return this.#session.gate.pass(async () => (await this.#session.links.renewNodeId({})).node);
  }
}

export function toLinkRecord(link: LinkInfo): LinkRecord {
  const { name, outbound, node, state, connected, lastSeenAt, pending, bytesSent, bytesReceived, lastError } = link;
  return {
    ...{ name, direction: outbound ? 'out' : 'in', node, state, connected, pending, bytesSent, bytesReceived },
    lastSeenAt: lastSeenAt === undefined ? undefined : new Date(lastSeenAt),
    lastError: lastError && fromTrouble(lastError),
  };
}
