import type { Database } from '../../db/database.js';
import type { Transaction } from '../../db/transaction.js';
import { messageOf, WaybillError } from '../../support/errors.js';
import { quote } from '../../support/names.js';
import { pause } from '../../support/signals.js';
import type { Connection, ShufflerContext } from '../context.js';
import { abandon } from '../hold/disposal.js';
import { isLast, passStep, postponeRelease, readStep, selectNextRelease } from '../hold/releases.js';
import type { ReleaseBatch } from '../messages.js';
import type { Topic } from '../rules/topics.js';
import { backoffMs } from './background-sends.js';

const maxBackoffMs = 300_000;

/** Undefined if the topic has no release. One due later than any backoff is from before the clock was set back. */
export async function readNextRelease(tx: Transaction, topic: string) {
  const release = await tx.first(selectNextRelease, { topic });
  if (!release) return undefined;
  const waitMs = release.dueAt - tx.now;
  return { ...release, waitMs: waitMs > maxBackoffMs ? 0 : waitMs, ageMs: tx.now - release.frozenAt };
}

type Release = NonNullable<Awaited<ReturnType<typeof readNextRelease>>>;

/** One sending of a topic's releases that are due. */
export class Dispatch {
  readonly #context: ShufflerContext;
  readonly #hold: Database;
  readonly #topic: Topic;
  readonly #signal: AbortSignal;

  constructor(context: ShufflerContext, hold: Database, topic: Topic, signal: AbortSignal) {
    this.#context = context;
    this.#hold = hold;
    this.#topic = topic;
    this.#signal = signal;
  }

  /** `tried` is called after each release, since pauses and slow answers can put the last one hours away. */
  async run(connection: Connection<ReleaseBatch>, tried: () => void): Promise<void> {
    for (let first = true; ; first = false) {
      const release = await this.#hold.read((tx) => readNextRelease(tx, this.#topic.name));
      if (!release || release.waitMs > 0) return;
      await this.#pause(first ? 0 : this.#topic.bucketPauseMs);
      await this.#send(release, connection);
      tried();
    }
  }

  async #send(release: Release, connection: Connection<ReleaseBatch>): Promise<void> {
    for (let failures = release.failures; ; failures = 0) {
      const step = await this.#hold.read((tx) => readStep(tx, release.id));
      if (!step) return;
      try {
        await connection.send(step.batch, this.#signal);
      } catch (error) {
        this.#signal.throwIfAborted();
        return this.#fail({ ...release, failures }, messageOf(error));
      }
      await this.#hold.write((tx) => passStep(tx, step, 'released'));
      if (isLast(step)) return;
      await this.#pause(this.#topic.batchPauseMs);
    }
  }

  /** A release is given up only after a try, so one that outlived a long downtime still gets its chance. */
  async #fail({ id, crowd, day, failures, ageMs }: Release, why: string): Promise<void> {
    const { name, giveUpAfterMs } = this.#topic;
    const { report, random } = this.#context;
    if (ageMs >= giveUpAfterMs) {
      await abandon(this.#hold, id);
      const which = `The release of ${quote(name)} for the crowd ${quote(crowd)} and ${day}`;
      return report(new WaybillError('EXPIRED', `${which} was given up and destroyed. Its last try failed: ${why}`));
    }
    const waitMs = backoffMs(failures, maxBackoffMs, random());
    const error = why.replaceAll('\0', '').slice(0, 500).toWellFormed();
    await this.#hold.write((tx) => tx.run(postponeRelease, { pile: id, dueAt: tx.now + waitMs, error }));
    report(new WaybillError('RELEASE_FAILED', `A release of ${quote(name)} will be tried again: ${error}`));
  }

  async #pause(delayMs: number): Promise<void> {
    if (delayMs > 0) await pause(delayMs, this.#signal, this.#context.clock);
    this.#signal.throwIfAborted();
  }
}
