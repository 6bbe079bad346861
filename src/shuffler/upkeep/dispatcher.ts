import type { Database } from '../../db/database.js';
import type { Transaction } from '../../db/transaction.js';
import { idleMs, type Leads, longIdleMs } from '../../db/upkeep.js';
import type { Receive } from '../analyzer/receive.js';
import { releaseConnection } from '../connections.js';
import type { Connection, ShufflerContext } from '../context.js';
import { disposalOf, disposeBatch, hasDisposable } from '../hold/disposal.js';
import { runTick } from '../hold/releases.js';
import { forgetOldMarks, hasOldMarks } from '../hold/replays.js';
import { selectTally } from '../hold/tallies.js';
import type { ReleaseBatch } from '../messages.js';
import { notices } from '../notices.js';
import { continueRemoval } from '../removal.js';
import { readRemoved, readShuffled, type Topic } from '../rules/topics.js';
import { dueTick, ticksOf } from '../schedule.js';
import { BackgroundSends, renewMs } from './background-sends.js';
import { Dispatch, readNextRelease } from './dispatch.js';

/** A removal is left to its caller for this long, after which that may have been killed. */
const removalMs = 60_000;

/** What a topic needs now, and how soon it will need more. */
async function survey(tx: Transaction, topic: Topic) {
  const [tally, release, disposable] = await Promise.all([
    tx.first(selectTally, { topic: topic.name }),
    readNextRelease(tx, topic.name),
    hasDisposable(tx, disposalOf(topic, tx.now)),
  ]);
  const tick = dueTick(topic, tally?.tickAt, tx.now) !== undefined;
  const releaseMs = release?.waitMs ?? Infinity;
  const waitMs = Math.min(ticksOf(topic, tx.now).next - tx.now, releaseMs > 0 ? releaseMs : Infinity);
  return { topic, tick, disposable, send: releaseMs <= 0, waitMs };
}

/** Runs the topics' schedules, sends their releases and disposes of what has waited too long, if it is elected. */
export class Dispatcher {
  readonly sends: BackgroundSends;
  readonly #context: ShufflerContext;
  readonly #receive: Receive;
  /** It starts true, since the last process may have been killed between a deletion and its scrub. */
  #unscrubbed = true;

  constructor(context: ShufflerContext, receive: Receive) {
    this.#context = context;
    this.#receive = receive;
    this.sends = new BackgroundSends(context, notices.topics);
  }

  /** Makes one pass, and gives the milliseconds until the next. */
  async run(leads: Leads): Promise<number> {
    const [topics, removed] = await this.#context.db.read((tx) => Promise.all([readShuffled(tx), readRemoved(tx)]));
    const unfinished = removed.find(({ ageMs }) => Math.abs(ageMs) >= removalMs);
    this.sends.keepOnly(new Map(topics.map((topic) => [topic.name, JSON.stringify(topic)])));
    const hold = await this.#context.hold.open();
    const [oldMarks, needs] = await hold.read((tx) =>
      Promise.all([hasOldMarks(tx), Promise.all(topics.map((topic) => survey(tx, topic)))]),
    );
    const due = needs.filter(({ tick, disposable, send }) => tick || disposable || send);
    if (this.#unscrubbed) await this.scrub();

    if ((oldMarks || unfinished || due.length > 0 || this.sends.size > 0) && !(await leads())) {
      this.sends.keepOnly(new Map());
      return idleMs;
    }
    for (const { topic, tick, disposable, send } of due) {
      if (disposable) await this.#dispose(hold, topic);
      if (tick) await hold.write((tx) => runTick(tx, topic));
      if (send) this.sends.start(topic.name, JSON.stringify(topic), (signal) => this.#dispatch(hold, topic, signal));
    }
    if (oldMarks) await hold.write(forgetOldMarks);
    if (unfinished) {
      await continueRemoval(this.#context, unfinished.name);
      this.#unscrubbed = true;
    }

    if (oldMarks || unfinished || due.some(({ tick, disposable }) => tick || disposable)) return 0;
    const busy = this.sends.size > 0 || this.#unscrubbed;
    return Math.min(busy ? renewMs : longIdleMs, ...needs.map(({ waitMs }) => waitMs));
  }

  /** If another connection is in the way, the next pass tries again. */
  readonly scrub = async (): Promise<void> => {
    this.#unscrubbed = true;
    this.#unscrubbed = !(await this.#context.hold.scrub());
  };

  async #dispose(hold: Database, topic: Topic): Promise<void> {
    await hold.write((tx) => disposeBatch(tx, disposalOf(topic, tx.now)));
    this.#unscrubbed = true;
  }

  async #dispatch(hold: Database, topic: Topic, signal: AbortSignal): Promise<void> {
    const ownAnalyzer: Connection<ReleaseBatch> = { send: this.#receive, close() {} };
    const connection = topic.to ? releaseConnection(topic.to, this.#context.callOut) : ownAnalyzer;
    try {
      await new Dispatch(this.#context, hold, topic, signal).run(connection, () => {
        this.#unscrubbed = true;
      });
    } finally {
      connection.close();
      await this.scrub();
    }
  }
}
