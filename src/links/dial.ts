import { randomUUID } from 'node:crypto';
import { Bell } from '../support/bell.js';
import { closedError, hasCode, isPassing, isRefusal } from '../support/errors.js';
import { farewellMs, finishesWithin, onAbort, pause } from '../support/signals.js';
import type { LinkContext } from './context.js';
import { toTrouble } from './errors.js';
import { greet } from './greet.js';
import type { LinkSettings, Trouble } from './messages.js';
import { Reconciler } from './reconciler.js';
import { type Hold, noteEnd } from './rules/holds.js';
import { findLink, outboundId } from './rules/records.js';
import { noteSynced } from './rules/sync-requests.js';
import { quietMs, topics } from './tables.js';
import { Connection } from './wire/connection.js';

/** While changes are being pushed, digests mostly differ by those, so up to this many are left out. */
const maxSkippedDigests = 12;
const redialMs = { first: 50, most: 3000 };

/** Keeps one of this node's links connected. After any error it starts afresh. */
export class Dialler {
  readonly #context: LinkContext;
  readonly #settings: LinkSettings;
  readonly #tell: (trouble: Trouble) => void;
  readonly #id: string;
  readonly #instance: string;
  readonly #bell = new Bell();
  /** The last call of `synced` that the present attempt answers. */
  #asked = 0;
  #failures = 0;

  constructor(context: LinkContext, settings: LinkSettings, tell: (trouble: Trouble) => void) {
    this.#context = context;
    this.#settings = settings;
    this.#tell = tell;
    this.#id = outboundId(settings.url);
    this.#instance = context.instances.getOrInsertComputed(settings.url, () => randomUUID());
  }

  /** Never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    const { db, random } = this.#context;
    const stops = [db.notices.listen(topics.asked, this.#bell.ring), onAbort(signal, this.#bell.ring)];
    while (!signal.aborted) {
      await this.#attempt(signal);
      const pauseMs = Math.min(redialMs.first * 2 ** this.#failures++, redialMs.most) * (0.5 + random() / 2);
      await this.#rest(pauseMs, signal).catch(() => pause(pauseMs, signal));
    }
    for (const stop of stops) stop();
  }

  /** Waits for `durationMs`, or until someone calls `synced`. True if they have. */
  async #rest(durationMs: number, signal: AbortSignal): Promise<boolean> {
    for (const endsAt = performance.now() + durationMs; !signal.aborted;) {
      if (await this.#takeAsks()) return true;
      const leftMs = endsAt - performance.now();
      if (leftMs < 1) break;
      await this.#bell.wait(leftMs);
    }
    return false;
  }

  async #takeAsks(): Promise<boolean> {
    const before = this.#asked;
    this.#asked = (await this.#context.db.read((tx) => findLink(tx, this.#id)))?.asked ?? 0;
    return this.#asked !== before;
  }

  async #attempt(signal: AbortSignal): Promise<void> {
    const { db, dial, connections } = this.#context;
    const connection = new Connection();
    const hold = { id: this.#id, connection: randomUUID() };
    const hangUp = new AbortController();
    const unfollow = onAbort(signal, () => connection.end(closedError()));
    onAbort(connection.signal, this.#bell.ring);
    const listening = connection.listen(dial(this.#settings, connection.frames(), hangUp.signal));
    await this.#converse(connection, hold).catch(connection.end);
    unfollow();
    // The other side ends the stream once it has read why.
    await finishesWithin(farewellMs, listening);
    hangUp.abort();

    const { reason } = connection.signal;
    const trouble = signal.aborted ? undefined : this.#report(reason);
    const refused = isRefusal(reason) || hasCode(reason, 'CLOCK_SKEW', 'LINK_REFUSED') ? this.#asked : 0;
    await connections.remove(connection).catch(() => {});
    await db.write((tx) => noteEnd(tx, hold, trouble, refused)).catch(() => {});
  }

  #report(error: unknown): Trouble {
    const trouble = toTrouble(error);
    this.#tell({ ...trouble, message: `The link to ${this.#settings.url}: ${trouble.message}` });
    return trouble;
  }

  async #converse(connection: Connection, hold: Hold): Promise<void> {
    const { db, connections, digestIntervalMs } = this.#context;
    await this.#takeAsks();
    const { replica, jobsAndFiles } = await greet(
      this.#context,
      this.#settings,
      { connection, hold, instance: this.#instance },
      (error) => this.#report(error),
    );
    // A link that is often cut gets on only if it redials at once.
    onAbort(connection.signal, ({ reason }) => {
      if (connection.wasCut && isPassing(reason)) this.#failures = 0;
    });
    void keepTalking(connection);
    const reconciler = new Reconciler(replica);
    let sentSeq: number | undefined;
    connections.add(connection, hold, () => (sentSeq === undefined ? 0 : Math.max(sentSeq, replica.storedSeq)));

    // A file may take hours, and digests go on meanwhile.
    let answering = Promise.resolve();
    const answer = async (asked: number) => {
      await jobsAndFiles.flush(() => connection.call('flush', {}));
      await Promise.all([connections.flush(true), db.write((tx) => noteSynced(tx, hold, asked))]);
    };

    for (let [asked, skipped] = [true, 0]; ; connection.signal.throwIfAborted()) {
      if (asked || replica.moved === 0 || ++skipped > maxSkippedDigests) {
        sentSeq = await reconciler.run();
        [skipped, this.#failures] = [0, 0];
      }
      if (asked) answering = answering.then(answer.bind(undefined, this.#asked)).catch(connection.end);
      replica.moved = 0;
      asked = await this.#rest(digestIntervalMs, connection.signal);
    }
  }
}

async function keepTalking(connection: Connection): Promise<void> {
  while (!connection.signal.aborted) {
    const leftMs = connection.heardAt + quietMs - performance.now();
    await (leftMs > 0 ? pause(leftMs, connection.signal) : connection.call('ping', {}).catch(connection.end));
  }
}
