import { abortError } from '../../support/errors.js';
import { randomNumberId } from '../../support/ids.js';
import { outlastTrouble } from '../../support/insist.js';
import { farewellMs, finishesWithin, onAbort } from '../../support/signals.js';
import type { WatcherRequest } from '../messages.js';
import type { JobState } from '../states.js';
import type { Session } from './session.js';

const pollMs = 30_000;

export interface QueueEvent {
  /** The state that the job entered. */
  type: JobState | 'deleted';
  id: string;
  at: Date;
}

/** Every change of state in a queue, in any process, from `ready` on. It ends when it or its Waybill is closed. */
export class QueueEvents implements AsyncIterable<QueueEvent>, AsyncDisposable {
  /** Adds through the same queue object wait for it by themselves. */
  readonly ready: Promise<void>;
  readonly #session: Session;
  readonly #watcher: WatcherRequest;
  readonly #signal: AbortSignal | undefined;
  readonly #stop = new AbortController();
  readonly #events = this.#read();
  readonly #unfollow: () => void;
  #closed: Promise<unknown> | undefined;

  /** @internal */
  constructor(session: Session, queue: string, signal: AbortSignal | undefined) {
    this.#session = session;
    this.#watcher = { queue, watcher: randomNumberId() };
    this.#signal = signal;
    this.ready = session.gate.pass(async () => void (await session.events.watch(this.#watcher)));
    // Reading reports the failure.
    this.ready.catch(() => {});
    session.holdings.add(this.close);
    this.#unfollow = onAbort(signal, () => queueMicrotask(this.close));
  }

  [Symbol.asyncIterator](): AsyncIterator<QueueEvent> {
    return {
      next: () => this.#events.next(),
      return: () => this.close().then(() => this.#events.return(undefined)),
    };
  }

  readonly close = async (): Promise<void> => {
    this.#stop.abort();
    this.#unfollow();
    this.#session.holdings.delete(this.close);
    this.#closed ??= finishesWithin(
      farewellMs,
      this.ready.then(() => this.#session.events.unwatch(this.#watcher)).catch(() => {}),
    );
    await this.#closed;
  };

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async *#read(): AsyncGenerator<QueueEvent, undefined> {
    const { events, report } = this.#session;
    const { signal } = this.#stop;
    try {
      await this.ready;
      for (let seen: number[] = []; !signal.aborted;) {
        const request = { ...this.#watcher, seen, waitMs: pollMs };
        const { batches } = await outlastTrouble(() => events.awaitEvents(request, { signal }), signal, report);
        seen = batches.map(({ seq }) => seq);
        for (const { type, at, ids } of batches) {
          for (const id of ids) {
            signal.throwIfAborted();
            yield { type: type as QueueEvent['type'], id, at: new Date(at) };
          }
        }
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      await this.close();
    }
    if (this.#signal?.aborted) throw abortError(this.#signal);
  }
}
