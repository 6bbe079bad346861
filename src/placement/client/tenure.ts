import { Batcher } from '../../support/batcher.js';
import { messageOf, WaybillError } from '../../support/errors.js';
import { insist } from '../../support/insist.js';
import { batchLimits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { onAbort, pause } from '../../support/signals.js';
import { type KeyChange, type MemberRequest, type ReleasedKey, usual } from '../messages.js';
import { standInWarning } from './errors.js';
import type { Joining, OwnedKey } from './options.js';
import type { Lease } from './presence.js';
import type { Session } from './session.js';

const pollMs = 30_000;
/** The thicker that keys come, the further apart they are fetched. */
const pollGapMs = (changes: number) => Math.min(5 + changes, 100);
const defaultReleaseMs = 8000;

class Holding {
  readonly key: string;
  readonly token: number;
  releasing: Promise<void> | undefined;
  #controller: AbortController | undefined;
  #reason: unknown;

  constructor({ key, token }: KeyChange) {
    this.key = key;
    this.token = token;
  }

  /** Made on demand, since it costs more than all else that a key takes. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#reason) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  end(reason: unknown): void {
    this.#reason ??= reason;
    this.#controller?.abort(reason);
  }
}

/** The keys of one incarnation of a worker: it hears of them, and lets go of them. */
export class Tenure {
  readonly member: MemberRequest;
  readonly #session: Session;
  readonly #hooks: Joining;
  readonly #holdings = new Map<string, Holding>();
  readonly #releases: Batcher<ReleasedKey, unknown>;
  readonly #over = new AbortController();
  #version = 0;

  constructor(session: Session, member: MemberRequest, lease: Lease, hooks: Joining) {
    this.member = member;
    this.#session = session;
    this.#hooks = hooks;
    this.#releases = new Batcher(async (keys) => {
      const send = async () => {
        const { missedGroups } = await session.members.release({ ...member, keys });
        for (const group of missedGroups) session.report(standInWarning(member.pool, group));
      };
      await insist(send, this.signal, session.report);
      return [];
    });
    const unfollow = onAbort(lease.signal, ({ reason }) => this.end(reason));
    onAbort(this.signal, unfollow);
    void this.#follow();
  }

  /** Aborts when the incarnation ends, and with it every key's signal. */
  get signal(): AbortSignal {
    return this.#over.signal;
  }

  end(reason: unknown): void {
    for (const holding of this.#holdings.values()) holding.end(reason);
    this.#holdings.clear();
    this.#over.abort(reason);
  }

  /** Hears of every key that was assigned before this call. */
  async catchUp(): Promise<void> {
    while ((await this.#fetch(0)) === batchLimits.items);
  }

  async keys(): Promise<string[]> {
    await this.catchUp();
    return [...this.#holdings.keys()];
  }

  /** Lets `onRelease` finish for each key, then frees it. Gives how many were not being released already. */
  async release(keys: string[], handOver: boolean): Promise<number> {
    const held = keys.flatMap((key) => this.#holdings.get(key) ?? []);
    const fresh = held.filter(({ releasing }) => !releasing).length;
    await this.#withinLimit((limit) =>
      held.map((holding) => {
        holding.releasing ??= this.#letGo(holding, limit).then(() => this.#free(holding, handOver));
        return holding.releasing;
      }),
    );
    return fresh;
  }

  /** Lets `onRelease` finish for every key, ahead of leaving, which frees them all at once. */
  async windUp(): Promise<void> {
    await this.#withinLimit((limit) =>
      [...this.#holdings.values()].map((holding) => {
        holding.releasing ??= this.#letGo(holding, limit);
        return Promise.race([holding.releasing, limit]);
      }),
    );
  }

  async #withinLimit(work: (limit: Promise<void>) => Promise<unknown>[]): Promise<void> {
    const finished = new AbortController();
    const unfollow = onAbort(this.signal, () => finished.abort());
    await Promise.all(work(pause(this.#hooks.releaseTimeout ?? defaultReleaseMs, finished.signal)));
    unfollow();
    finished.abort();
  }

  async #letGo(holding: Holding, limit: Promise<void>): Promise<void> {
    if (this.#hooks.onRelease) await Promise.race([this.#tell('onRelease', holding), limit]);
    holding.end(releasedError);
  }

  async #free(holding: Holding, handOver: boolean): Promise<void> {
    const { key, token } = holding;
    await this.#releases.submit({ key, token, handOver });
    if (this.#holdings.get(key) === holding) this.#holdings.delete(key);
  }

  async #follow(): Promise<void> {
    const poll = async () => {
      while (!this.signal.aborted) {
        const changes = await this.#fetch(pollMs);
        if (changes < batchLimits.items) await pause(pollGapMs(changes), this.signal);
      }
    };
    await insist(poll, this.signal, this.#session.report);
  }

  /** Gives how many changes came. */
  async #fetch(waitMs: number): Promise<number> {
    const request = { ...this.member, after: this.#version, waitMs };
    const { changes, gone } = await this.#session.members.awaitKeys(request, waitMs ? { signal: this.signal } : {});
    if (gone) this.end(goneError());
    if (this.signal.aborted) return 0;

    const asked = { move: [] as string[], idle: [] as string[] };
    for (const change of changes) {
      // Two fetches can bring the same change.
      if (change.version <= this.#version) continue;
      this.#version = change.version;
      const known = this.#holdings.get(change.key)?.token === change.token;
      if (known && change.ask) asked[change.ask as keyof typeof asked].push(change.key);
      else if (change.ask) void this.#free(new Holding(change), change.ask === 'move');
      else this.#take(new Holding(change));
    }
    for (const [ask, keys] of Object.entries(asked)) if (keys.length > 0) void this.release(keys, ask === 'move');
    return changes.length;
  }

  #take(holding: Holding): void {
    this.#holdings.set(holding.key, holding);
    if (this.#hooks.onAssign) void this.#tell('onAssign', holding);
  }

  async #tell(hook: 'onAssign' | 'onRelease', holding: Holding): Promise<void> {
    const { key, token } = holding;
    const owned: OwnedKey = {
      key,
      token,
      get signal() {
        return holding.signal;
      },
    };
    if (this.member.pool !== usual) owned.pool = this.member.pool;
    try {
      await this.#hooks[hook]?.(owned);
    } catch (cause) {
      const message = `${hook} threw for the key ${quote(key)}: ${messageOf(cause)}. Catch errors inside it.`;
      this.#session.report(new WaybillError('HOOK_FAILED', message, { cause }));
    }
  }
}

const releasedError = new WaybillError('LEASE_LOST', 'This worker has released the key. Stop working on it.');

function goneError(): WaybillError {
  return new WaybillError('LEASE_LOST', 'This worker was replaced or lost its lease. Stop working on its keys.');
}
