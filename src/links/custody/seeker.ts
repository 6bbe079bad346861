import { randomUUID } from 'node:crypto';
import { findBlob, releaseLoans } from '../../blobs/rules/keeping.js';
import { readNode } from '../../state/rules/node.js';
import { readSignposts } from '../../state/signposts.js';
import { carries } from '../channels.js';
import { findClaimed } from '../files/claims.js';
import type { Fetcher } from '../files/fetcher.js';
import type { SeekRequest, SeekResponse } from '../messages.js';
import { type Peer, shares } from '../peer.js';
import { serverRole } from '../roles.js';
import { findMention, noteCopies, noteFetched, noteMiss } from '../rules/custody.js';
import type { Errand } from '../rules/errands.js';
import { fetchOverLinks } from './fetch-over-links.js';

/** A request is passed on by no more nodes than this. */
const maxHops = 8;

/** Asks a peer for blobs that no job is bringing, and answers its own requests. */
export class Seeker {
  readonly #peer: Peer;
  readonly #fetcher: Fetcher;

  constructor(peer: Peer, fetcher: Fetcher) {
    this.#peer = peer;
    this.#fetcher = fetcher;
  }

  /** False if the peer doesn't have the blob. One that no key refers to is kept only as a loan. */
  async seek({ claim, passed, mend = false }: Errand): Promise<boolean> {
    const peer = this.#peer;
    const { context, connection, supplier } = peer;
    const { blob, key } = claim;
    // Even the id of a blob is kept from a peer that has nothing to do with it.
    const mayKnow =
      key === undefined
        ? peer.trusted || (await context.db.read((tx) => findBlob(tx, supplier, blob)))
        : shares(peer, key);
    if (!mayKnow) return false;

    const route = passed ? [...passed, (await context.db.read(readNode)).id] : [];
    const { size, signposts } = await connection.call('seek', { claim, passed: route });
    if (size === undefined) {
      if (key !== undefined) await context.db.write((tx) => noteMiss(tx, { key, blob }, peer.node, signposts));
      return false;
    }

    const loan = randomUUID();
    const saved = await this.#fetcher.fetch({ claim, size, loan }, mend);
    connection.tally.bytesSaved += saved;
    if (key !== undefined) await this.#keep(key, blob, loan);
    else if (mend) await context.db.write((tx) => releaseLoans(tx, supplier, [loan]));
    return true;
  }

  async answer({ claim, passed }: SeekRequest): Promise<SeekResponse> {
    const peer = this.#peer;
    const { context, connection } = peer;
    const look = () =>
      context.db.read(async (tx) => {
        const size = (await findClaimed(tx, peer, claim))?.size;
        const { blob = '', key } = claim ?? {};
        const readable = key !== undefined && carries(peer.channels, 'gives', key);
        return { size, mention: size === undefined && readable ? await findMention(tx, { key, blob }) : undefined };
      });

    let { size, mention } = await look();
    if (mention && passed.length > 0 && passed.length <= maxHops) {
      const search = {
        blob: mention.blob,
        isWanted: (key: string) => key === claim?.key,
        passed: [...new Set([...passed, peer.node])],
      };
      await fetchOverLinks(context, search, connection.signal);
      ({ size, mention } = await look());
    }
    return { size, signposts: mention ? readSignposts(mention.signposts) : [] };
  }

  async #keep(key: string, blob: string, loan: string): Promise<void> {
    const peer = this.#peer;
    const { context, connection, supplier } = peer;
    const custody = context.role > peer.role || context.role === serverRole;
    const mention = await context.db.write(async (tx) => {
      const fetched = await noteFetched(tx, { key, blob }, supplier, loan, custody);
      if (fetched) await noteCopies(tx, [fetched], peer, () => false);
      return fetched;
    });
    if (mention) await connection.call('announce', { copies: [mention] });
  }
}
