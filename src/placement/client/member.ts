import { hasCode, WaybillError } from '../../support/errors.js';
import { randomNumberId } from '../../support/ids.js';
import { insist } from '../../support/insist.js';
import { checkKey, quote } from '../../support/names.js';
import { check } from '../../support/options.js';
import { farewellMs, finishesWithin, onAbort, untilAborted } from '../../support/signals.js';
import { z } from '../../support/zod.js';
import { usual } from '../messages.js';
import type { Joining } from './options.js';
import type { Session } from './session.js';
import { Tenure } from './tenure.js';

const load = z.number().min(0).max(1);

/** This process as a worker of a pool. After a lost lease it joins again by itself, with no keys. */
export class Member implements AsyncDisposable {
  readonly id: string;
  readonly #session: Session;
  readonly #pool: string;
  readonly #options: Joining;
  readonly #ending = new AbortController();
  readonly #letGoOfHeartbeat: () => Promise<void>;
  readonly #hurry = new AbortController();
  readonly #firstId = randomNumberId();
  #lastId = this.#firstId;
  #tenure!: Tenure;
  #group = usual;
  #status: { available: boolean; loadFactor: number };
  #updating: Promise<unknown> = Promise.resolve();
  #left: Promise<void> | undefined;

  /** @internal */
  static async join(session: Session, pool: string, options: Joining): Promise<Member> {
    const member = new Member(session, pool, options);
    try {
      await member.#join(member.#firstId);
    } catch (error) {
      // It may have been stored, with its reply lost.
      if (hasCode(error, 'UNAVAILABLE', 'STORAGE_FAILED')) void member.leave();
      else await member.#end();
      throw error;
    }
    return member;
  }

  private constructor(session: Session, pool: string, options: Joining) {
    this.id = options.id;
    this.#session = session;
    this.#pool = pool;
    this.#options = options;
    this.#status = { available: options.available ?? true, loadFactor: 0 };
    this.#letGoOfHeartbeat = session.presence.hold();
    session.holdings.add(this.#close);
  }

  /** The group that it named, or was seated in. It may change when it joins again. */
  get group(): string {
    return this.#group;
  }

  /** An unavailable worker keeps its keys, and gets no new ones. */
  setAvailable(available: boolean): Promise<void> {
    return this.#call(() => this.#update({ available: check(z.boolean(), available, 'setAvailable()') }));
  }

  /** From 0 for idle to 1 for full. */
  setLoad(share: number): Promise<void> {
    return this.#call(() => this.#update({ loadFactor: check(load, share, 'setLoad() takes a number from 0 to 1') }));
  }

  async keys(): Promise<string[]> {
    return this.#left ? [] : this.#call(async () => (await this.#tenure.keys()).sort());
  }

  /** Frees a key, after `onRelease`. False if it is not this worker's. */
  async release(key: string): Promise<boolean> {
    checkKey('key', key);
    const tenure = this.#tenure;
    await this.#call(() => tenure.catchUp());
    return (await tenure.release([key], false)) > 0;
  }

  /** Becomes unavailable, and hands each key to another worker, after `onRelease`. */
  async drain(): Promise<void> {
    await this.setAvailable(false);
    const tenure = this.#tenure;
    await tenure.release(await this.#call(() => tenure.keys()), true);
  }

  /** Frees every key, after `onRelease`, and leaves the pool. */
  leave(): Promise<void> {
    this.#left ??= this.#leave();
    return this.#left;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.leave();
  }

  #call<T>(work: () => Promise<T>): Promise<T> {
    return this.#session.gate.pass(() => {
      if (!this.#left) return work();
      throw new WaybillError('CLOSED', `The worker ${quote(this.id)} has left, or been replaced. Join again.`);
    });
  }

  /** One at a time, so that the last one made is the last one stored. */
  async #update(change: Partial<{ available: boolean; loadFactor: number }>): Promise<void> {
    this.#status = { ...this.#status, ...change };
    const send = () => this.#session.members.update({ ...this.#tenure.member, ...this.#status });
    this.#updating = this.#updating.then(send, send);
    await this.#updating;
  }

  /** A join whose reply is lost leaves a member behind, which the next try replaces. */
  async #join(memberId: number): Promise<void> {
    const lease = await this.#session.presence.lease(this.#ending.signal);
    const { id, url, group, labels = [], capacity, deployment } = this.#options;
    const member = { pool: this.#pool, memberId };
    const rejoins = memberId === this.#firstId ? undefined : this.#firstId;
    const status = this.#status;
    this.#lastId = memberId;
    ({ group: this.#group } = await this.#session.members.join({
      ...{ ...member, rejoins, clientId: lease.clientId, term: lease.term },
      ...{ id, url, group, labels, capacity, deployment },
      ...{ unavailable: !status.available, loadFactor: status.loadFactor },
    }));
    if (this.#ending.signal.aborted) return this.#retire(memberId);

    this.#tenure = new Tenure(this.#session, member, lease, this.#options);
    onAbort(this.#tenure.signal, ({ reason }) => void this.#rejoin(reason));
    if (status !== this.#status) this.#update({}).catch(this.#session.report);
  }

  async #rejoin(reason: unknown): Promise<void> {
    const attempt = async () => {
      try {
        await this.#join(randomNumberId());
        this.#session.report(reason);
      } catch (error) {
        if (!hasCode(error, 'REPLACED')) throw error;
        this.#session.report(error);
        this.#left ??= this.#end();
      }
    };
    await insist(attempt, this.#ending.signal, this.#session.report);
  }

  #retire(memberId: number): Promise<void> {
    const { members, presence, report } = this.#session;
    return insist(() => members.leave({ pool: this.#pool, memberId }), presence.signal, report);
  }

  /** Each call of `close` sets its own limit on `onRelease`. */
  readonly #close = async (graceMs: number): Promise<void> => {
    const left = this.leave();
    if (await finishesWithin(graceMs, left)) return;
    this.#hurry.abort();
    await finishesWithin(farewellMs, left);
  };

  async #leave(): Promise<void> {
    this.#ending.abort();
    const { patienceMs } = this.#session.presence.settings;
    const tenure = this.#tenure as Tenure | undefined;
    if (tenure && this.#options.onRelease && !tenure.signal.aborted) {
      const stopTaking = this.#update({ available: false }).then(() => tenure.catchUp());
      const windUp = stopTaking.catch(this.#session.report).then(() => tenure.windUp());
      await untilAborted(windUp, this.#hurry.signal).catch(() => {});
    }
    tenure?.end(new WaybillError('CLOSED', 'This worker has left. Stop working on its keys.'));
    await finishesWithin(patienceMs, this.#retire(this.#lastId));
    await this.#end();
  }

  async #end(): Promise<void> {
    this.#ending.abort();
    this.#session.holdings.delete(this.#close);
    await this.#letGoOfHeartbeat();
  }
}
