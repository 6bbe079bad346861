import type { WaybillError } from '../../support/errors.js';
import { checkKey } from '../../support/names.js';
import { pages } from '../../support/pages.js';
import { fromTrouble } from '../errors.js';
import type { LinkInfo, SharedBlobMessage } from '../messages.js';
import type { Role } from '../roles.js';
import type { Session } from './session.js';

export interface LinkStatus {
  connected: boolean;
  /** The changes, jobs and outcomes here that the other side is not known to have. */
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
  role: Role | undefined;
  /** As the dialling side has them. */
  state: string[];
  forward: string[];
  pull: string[];
  /** The bytes of files that didn't have to cross, thanks to reuse, deltas and compression. */
  bytesSaved: number;
  /** The jobs and outcomes here that have yet to go, and how long the next job has waited. */
  pendingJobs: number;
  lagMs: number;
  lastSeenAt: Date | undefined;
  /** Only for a link that goes out. */
  pending: number | undefined;
}

/** One blob that one key refers to. */
export interface SharedBlob {
  key: string;
  id: string;
  size: number;
  /** This node has its bytes. */
  held: boolean;
  /** No node of a higher role has confirmed a copy, so this one never evicts it. */
  custody: boolean;
  /** The best few of the nodes that are said to have it. */
  signposts: { node: string; role: Role; at: Date }[];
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

  /** The blobs that keys refer to, by key, or only the blob `id`. */
  async *blobs(id?: string): AsyncIterable<SharedBlob> {
    const blob = id === undefined ? undefined : checkKey('blob id', id);
    const { gate, links } = this.#session;
    const readAfter = async (last?: SharedBlobMessage) =>
      (await gate.pass(() => links.listShared({ blob, afterKey: last?.key ?? '', afterId: last?.id ?? '' }))).blobs;
    for await (const blobs of blob === undefined ? pages(readAfter) : [await readAfter()]) {
      for (const { signposts, ...facts } of blobs) {
        yield {
          ...facts,
          signposts: signposts.map(({ node, role, at }) => ({ node, role: role as Role, at: new Date(at) })),
        };
      }
    }
  }

  /**
   * Removes all that is kept for the links with this name or node id, and takes back their jobs. False if there were none.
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

function toLinkRecord({ outbound, node, role, pending, lastSeenAt, lastError, ...facts }: LinkInfo): LinkRecord {
  const { name, state, forward, pull, connected, pendingJobs, lagMs, bytesSent, bytesReceived, bytesSaved } = facts;
  return {
    ...{ name, direction: outbound ? 'out' : 'in', node, role: role as Role | undefined, state, forward, pull },
    ...{ connected, pending, pendingJobs, lagMs, bytesSent, bytesReceived, bytesSaved },
    lastSeenAt: lastSeenAt === undefined ? undefined : new Date(lastSeenAt),
    lastError: lastError && fromTrouble(lastError),
  };
}
