import { abortError, closedError } from '../../support/errors.js';
import { randomNumberId } from '../../support/ids.js';
import { outlastTrouble } from '../../support/insist.js';
import { farewellMs, finishesWithin, onAbort } from '../../support/signals.js';
import type { EntryMessage } from '../messages.js';
import type { Session as Whole } from './session.js';

type Session = Pick<Whole, 'state' | 'gate' | 'holdings' | 'report'>;

const pollMs = 30_000;

/** A watch that ends when its loop is left, when it is disposed of, and when its Waybill closes. */
export class Watch<Change> implements AsyncIterableIterator<Change>, AsyncDisposable {
  readonly #session: Session;
  readonly #watcher = randomNumberId();
  readonly #ended = new AbortController();
  readonly #changes: AsyncGenerator<Change, void>;
  #begun: Promise<unknown> | undefined;

  /** @internal */
  constructor(
    session: Session,
    expression: string,
    signal: AbortSignal | undefined,
    show: (entry: EntryMessage) => Change,
  ) {
    this.#session = session;
    this.#changes = this.#run(expression, signal, show);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<Change, void>> {
    return this.#changes.next();
  }

  /** It also ends a `next` that is waiting. */
  async return(): Promise<IteratorResult<Change, void>> {
    await this.#leave();
    return this.#changes.return();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  readonly #leave = async (): Promise<void> => {
    const { state, holdings } = this.#session;
    holdings.delete(this.#leave);
    this.#ended.abort(closedError());
    const unwatch = this.#begun?.then(() => state.unwatch({ watcher: this.#watcher })).catch(() => {});
    this.#begun = undefined;
    if (unwatch) await finishesWithin(farewellMs, unwatch);
  };

  async *#run(expression: string, signal: AbortSignal | undefined, show: (entry: EntryMessage) => Change) {
    this.#session.gate.check();
    this.#session.holdings.add(this.#leave);
    const unfollow = onAbort(signal, this.#leave);
    try {
      for await (const entries of this.#pages(expression)) {
        for (const entry of entries) {
          this.#ended.signal.throwIfAborted();
          yield show(entry);
        }
      }
    } catch (error) {
      if (signal?.aborted) throw abortError(signal);
      if (!this.#ended.signal.aborted) throw error;
    } finally {
      unfollow();
      await this.#leave();
    }
  }

  async *#pages(expression: string): AsyncIterable<EntryMessage[]> {
    const { state, report } = this.#session;
    const { signal } = this.#ended;
    const persist = <Result>(call: () => Promise<Result>) => {
      signal.throwIfAborted();
      return outlastTrouble(call, signal, report);
    };
    const mark = (cursor?: number) => {
      const marking = state.watch({ watcher: this.#watcher, cursor });
      this.#begun = marking.catch(() => {});
      return marking;
    };

    let { cursor } = await persist(mark);
    for (let [afterKey, more] = ['', true]; more;) {
      const page = await persist(() => state.list({ expression, afterKey, cursor }, { signal }));
      yield page.entries;
      [afterKey, more] = [page.entries.at(-1)?.key ?? '', page.more];
    }

    for (let markedAt = performance.now(); ;) {
      const page = await persist(() => state.awaitChanges({ expression, cursor, waitMs: pollMs }, { signal }));
      yield page.entries;
      cursor = page.cursor;
      if (performance.now() - markedAt < pollMs) continue;
      await persist(() => mark(cursor));
      markedAt = performance.now();
    }
  }
}
