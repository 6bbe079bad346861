import type { FenceMessage } from '../../placement/messages.js';
import { Batcher } from '../../support/batcher.js';
import { inBatches } from '../../support/limits.js';
import { weightOf } from '../../support/payload.js';
import { runTogether } from '../../support/together.js';
import type { EntryMessage, KeyWrite } from '../messages.js';
import type { Session } from './session.js';

interface Single {
  write: KeyWrite;
  resolve(): void;
  reject(error: unknown): void;
}

/** A token may be allowed some keys of a batch, and not others. */
const mixed = { rightsDiffer: true };

/** Sends the gets of one tick as one call. Writes go one call at a time, so that they are stored in the order made. */
export class Courier {
  readonly #service: Session['state'];
  readonly #gets = new Batcher<string, EntryMessage | undefined>((keys) => this.#get(keys), undefined, mixed);
  /** The single writes that will go together in the last turn that is waiting. */
  #singles: Single[] | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(service: Session['state']) {
    this.#service = service;
  }

  get(key: string): Promise<EntryMessage | undefined> {
    return this.#gets.submit(key);
  }

  async write(writes: KeyWrite[], fence: FenceMessage | undefined): Promise<void> {
    const [write] = writes;
    if (!write || writes.length > 1 || fence) await this.inTurn(() => this.#service.write({ writes, fence }));
    else
      await new Promise<void>((resolve, reject) => (this.#singles ?? this.#gather()).push({ write, resolve, reject }));
  }

  /** Makes a call after the writes made so far, and before any later ones. */
  inTurn<Result>(call: () => Promise<Result>): Promise<Result> {
    const turn = this.#lastTurn.then(call);
    this.#lastTurn = turn.catch(() => {});
    this.#singles = undefined;
    return turn;
  }

  #gather(): Single[] {
    const singles: Single[] = [];
    void this.inTurn(async () => {
      await new Promise((resolve) => process.nextTick(resolve));
      if (this.#singles === singles) this.#singles = undefined;
      for (const batch of inBatches(singles, ({ write }) => weightOf(write)))
        await runTogether(batch, this.#send, mixed);
    });
    this.#singles = singles;
    return singles;
  }

  readonly #send = async (batch: Single[]): Promise<void> => {
    await this.#service.write({ writes: batch.map(({ write }) => write) });
    for (const { resolve } of batch) resolve();
  };

  async #get(keys: string[]): Promise<(EntryMessage | undefined)[]> {
    const found = new Map<string, EntryMessage>();
    for (let done = 0; done < keys.length;) {
      const { entries, answered } = await this.#service.get({ keys: keys.slice(done) });
      for (const entry of entries) found.set(entry.key, entry);
      done += answered;
    }
    return keys.map((key) => found.get(key));
  }
}
