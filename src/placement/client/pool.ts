import { Batcher } from '../../support/batcher.js';
import type { Duration } from '../../support/duration.js';
import { WaybillError } from '../../support/errors.js';
import { outlastOutages } from '../../support/insist.js';
import { checkKey, checkName } from '../../support/names.js';
import { check, signalOption } from '../../support/options.js';
import { type Assignments, usual, type Wish } from '../messages.js';
import { standInWarning } from './errors.js';
import { fence } from './fence.js';
import { Member } from './member.js';
import {
  type AssignOptions,
  assignOptions,
  type JoinOptions,
  joinOptions,
  type PickOptions,
  pickOptions,
  poolConfig,
  quotas,
  readLabels,
} from './options.js';
import type { Session } from './session.js';

export interface WorkerContact {
  id: string;
  url: string | undefined;
  group: string;
}

/** Plain data, so it can be sent to the worker, and passed as a `fence`. */
export interface Assignment {
  key: string;
  worker: WorkerContact;
  /** Rises with every change of owner. */
  token: number;
  /** The key's checksum in the family `key`. */
  checksum: string | undefined;
  /** Absent in the usual pool. */
  pool?: string;
}

export interface WorkerRecord extends WorkerContact {
  labels: Record<string, string>;
  capacity: number | undefined;
  deployment: string | undefined;
  available: boolean;
  load: number;
  /** How many it holds. */
  keys: number;
  joinedAt: Date;
}

/** A set of workers, and the keys that they own. */
export class Pool {
  readonly name: string;
  readonly #session: Session;
  readonly #assigns: Batcher<Wish, Assignment | WaybillError | undefined>;
  readonly #lookups: Batcher<string, Assignment | WaybillError | undefined>;

  /** @internal */
  constructor(session: Session, pool: string = usual) {
    this.name = pool;
    this.#session = session;
    this.#assigns = new Batcher(async (wishes) => {
      const keys = wishes.map(({ key }) => key);
      return this.#read(keys, await session.pools.assign({ pool, wishes }));
    });
    this.#lookups = new Batcher(async (keys) => this.#read(keys, await session.pools.lookup({ pool, keys })));
  }

  /** The same calls, on separate workers and keys. */
  pool(name: string): Pool {
    return new Pool(this.#session, checkName('pool', name));
  }

  /** Makes this process a worker, until it leaves or its Waybill closes. */
  join(options: JoinOptions): Promise<Member> {
    return this.#session.gate.pass(() => Member.join(this.#session, this.name, check(joinOptions, options, 'join()')));
  }

  /** The key's owner. If it has none, one is chosen. */
  assign(key: string, options?: AssignOptions): Promise<Assignment> {
    return this.#session.gate.pass(async () => {
      const wish: Wish = { key: checkKey('key', key), labels: [] };
      if (options !== undefined) {
        const { prefer, labels = [] } = check(assignOptions, options, 'assign()');
        Object.assign(wish, { prefer, labels });
      }
      const assignment = await this.#assigns.submit(wish);
      if (assignment instanceof WaybillError) throw assignment;
      return assignment as Assignment;
    });
  }

  lookup(key: string): Promise<Assignment | undefined> {
    return this.#session.gate.pass(() => this.#lookups.submit(checkKey('key', key)) as Promise<Assignment | undefined>);
  }

  /** Whether an assignment is still current. To guard a write, pass it as that write's `fence` instead. */
  async check(assignment: Pick<Assignment, 'key' | 'token' | 'pool'>): Promise<boolean> {
    const { key, token, pool = this.name } = check(fence, assignment, 'check()');
    return (await (pool === this.name ? this : this.pool(pool)).lookup(key as string))?.token === token;
  }

  /** Chooses a worker as `assign` would, and assigns nothing. */
  pick(options?: PickOptions): Promise<WorkerContact> {
    return this.#session.gate.pass(async () => {
      const { group = usual, labels = [] } = check(pickOptions, options ?? {}, 'pick()');
      const { id, url, group: found } = await this.#session.pools.pick({ pool: this.name, group, labels });
      if (found !== group) this.#session.report(standInWarning(this.name, group));
      return { id, url, group: found };
    });
  }

  /** The live workers, in order of id. */
  workers(): Promise<WorkerRecord[]> {
    return this.#session.gate.pass(async () => {
      const { workers } = await this.#session.pools.listWorkers({ pool: this.name });
      return workers.map(({ id, url, group, labels, capacity, deployment, available, loadFactor, keys, joinedAt }) => ({
        ...{ id, url, group, labels: readLabels(labels), capacity, deployment },
        ...{ available, load: loadFactor, keys, joinedAt: new Date(joinedAt) },
      }));
    });
  }

  /** Puts a key in a group, or with `null` in the usual one. Resolves once an owner of another has handed it over. */
  async setGroup(key: string, group: string | null, options?: { signal?: AbortSignal }): Promise<void> {
    const { signal } = check(signalOption, options ?? {}, 'setGroup()');
    const request = { pool: this.name, key: checkKey('key', key) };
    const change = { ...request, group: group === null ? undefined : checkKey('group', group) };
    await this.#session.gate.pass(() => this.#session.pools.setGroup(change));
    await outlastOutages(() => this.#session.pools.awaitHandover(request, { signal }), signal);
  }

  /** Undefined unless one has been set. */
  groupOf(key: string): Promise<string | undefined> {
    return this.#session.gate.pass(
      async () => (await this.#session.pools.getGroup({ pool: this.name, key: checkKey('key', key) })).group,
    );
  }

  /** How many of each deployment's workers each group gets, as they join. It replaces the earlier quotas. */
  setQuotas(seats: Record<string, number>): Promise<void> {
    return this.#session.gate.pass(async () => {
      const entries = Object.entries(check(quotas, seats, 'setQuotas()'));
      await this.#session.pools.setQuotas({
        pool: this.name,
        quotas: entries.map(([group, seats]) => ({ group, seats })),
      });
    });
  }

  /** `idleTimeout` frees a key that `assign` has not been asked for in that long. `null` is never, the default. */
  configure(config: { idleTimeout?: Duration | null }): Promise<void> {
    return this.#session.gate.pass(async () => {
      const { idleTimeout } = check(poolConfig, config, 'configure()');
      if (idleTimeout === undefined) return;
      await this.#session.pools.setIdleTimeout({ pool: this.name, idleMs: idleTimeout ?? undefined });
    });
  }

  #read(keys: string[], { assignments, workers }: Assignments) {
    return assignments.map(({ token, worker, checksum, refusal, missedGroup }, index) => {
      if (token === 0) return refusal === undefined ? undefined : new WaybillError('NO_WORKER', refusal);
      if (missedGroup !== undefined) this.#session.report(standInWarning(this.name, missedGroup));
      const { id, url, group } = workers[worker] as WorkerContact;
      const assignment: Assignment = { key: keys[index] as string, worker: { id, url, group }, token, checksum };
      if (this.name !== usual) assignment.pool = this.name;
      return assignment;
    });
  }
}
