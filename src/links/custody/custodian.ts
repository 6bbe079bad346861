import { type MentionRow, topics } from '../../state/tables.js';
import { WaybillError } from '../../support/errors.js';
import { Turnstile } from '../../support/turnstile.js';
import { carries } from '../channels.js';
import { Loop } from '../loop.js';
import type { Copy } from '../messages.js';
import { type Peer, shares } from '../peer.js';
import { serverRole } from '../roles.js';
import { type Cursor, confirmCopies, noteCopies, pageOfMentions } from '../rules/custody.js';
import type { Handlers } from '../wire/connection.js';
import type { Seeker } from './seeker.js';

const fetchesAtOnce = 8;
/** All mentions are gone through again after this long, which doubles until one is missed. */
const sweepMs = { least: 5000, most: 600_000 };
const start: Cursor = { seq: 0, blob: '' };

/** Moves the custody of shared blobs towards the higher role. A server also fetches all that its keys refer to. */
export class Custodian {
  readonly #peer: Peer;
  readonly #seeker: Seeker;
  readonly #loop: Loop | undefined;
  #cursor = start;
  #sweep = { at: 0, gapMs: sweepMs.least };

  readonly handlers: Handlers = {
    announce: ({ copies }) => this.#note(copies).then(() => ({})),
    entrust: async ({ copies }) => {
      const { context, role } = this.#peer;
      return { copies: await context.db.write((tx) => confirmCopies(tx, this.#shared(copies), context.role > role)) };
    },
  };

  constructor(peer: Peer, seeker: Seeker) {
    this.#peer = peer;
    this.#seeker = seeker;
    const hasDuty = peer.channels.length > 0 && (peer.context.role === serverRole || peer.role > peer.context.role);
    this.#loop = hasDuty ? new Loop(peer, { step: () => this.#step(), topics: [topics.mentioned] }) : undefined;
    this.#loop?.start();
  }

  async flush(): Promise<void> {
    this.#sweep.at = 0;
    await this.#loop?.caughtUp();
  }

  async #step(): Promise<boolean> {
    const { context } = this.#peer;
    const sweeping = performance.now() >= this.#sweep.at;
    if (sweeping) {
      const gapMs = Math.min(2 * this.#sweep.gapMs, sweepMs.most);
      [this.#cursor, this.#sweep] = [start, { at: performance.now() + gapMs, gapMs }];
    }
    const fetches = context.role === serverRole;
    for (;;) {
      const page = await context.db.read((tx) => pageOfMentions(tx, fetches ? 'unheld' : 'inCustody', this.#cursor));
      if (page.length === 0) return false;
      await (fetches ? this.#fetch(this.#shared(page), sweeping) : this.#entrust(this.#shared(page)));
      this.#cursor = page.at(-1) as Cursor;
    }
  }

  /** A new mention is asked only of the peer that it came from. */
  async #fetch(mentions: MentionRow[], sweeping: boolean): Promise<void> {
    const { context, connection, node, name } = this.#peer;
    const turns = new Turnstile(fetchesAtOnce);
    const fetch = ({ key, blob }: MentionRow) =>
      this.#seeker.seek({ claim: { key, blob }, passed: [] }).catch(({ code, message }: WaybillError) => {
        connection.signal.throwIfAborted();
        context.report(new WaybillError(code, `The blob ${blob} can't be fetched from ${name}: ${message}`));
      });
    const found = await Promise.all(
      mentions.filter(({ source }) => sweeping || source === node).map((mention) => turns.pass(() => fetch(mention))),
    );
    if (sweeping || found.every(Boolean)) return;
    this.#sweep = { at: Math.min(this.#sweep.at, performance.now() + sweepMs.least), gapMs: sweepMs.least };
  }

  async #entrust(copies: Copy[]): Promise<void> {
    if (copies.length > 0) await this.#note((await this.#peer.connection.call('entrust', { copies })).copies);
  }

  /** A node names its own role. So one that dialled in can end custody only of keys that it could overwrite anyway. */
  async #note(copies: Copy[]): Promise<void> {
    const peer = this.#peer;
    const relieves = (key: string) =>
      peer.role > peer.context.role && (peer.trusted || carries(peer.channels, 'takes', key));
    if (copies.length > 0) await peer.context.db.write((tx) => noteCopies(tx, this.#shared(copies), peer, relieves));
  }

  #shared<Item extends { key: string }>(items: Item[]): Item[] {
    return items.filter(({ key }) => shares(this.#peer, key));
  }
}
