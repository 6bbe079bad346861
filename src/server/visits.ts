import { WaybillError } from '../support/errors.js';
import { getOrCreate } from '../support/groups.js';
import { type Authenticator, type Bearer, unauthenticatedError } from './authenticator.js';
import { type Account, overloaded, Visit } from './visit.js';

const recheckMs = 500;

/** A listener that takes no tokens has the empty hash, and an account under a name that no hash has. */
const accountOf = ({ hash, token }: Bearer) => hash || `#${token.name}`;

/** Every call under way, by token: it limits each token's share, and ends the calls of one that is revoked. */
export class Visits {
  readonly hungUp = new WaybillError('ABORTED', 'The client hung up.');
  readonly #accounts = new Map<string, Account>();
  readonly #maxCalls: number;
  readonly #timer: NodeJS.Timeout;
  #stopping: WaybillError | undefined;

  constructor(authenticator: Authenticator, maxCalls: number) {
    this.#maxCalls = maxCalls;
    // While the database is away nothing can be revoked, so a failed check changes nothing.
    this.#timer = setInterval(() => this.#recheck(authenticator).catch(() => {}), recheckMs).unref();
  }

  get stopping(): boolean {
    return this.#stopping !== undefined;
  }

  /** `confirm` rejects if the bearer's token has gone since. */
  begin(bearer: Bearer, confirm?: () => Promise<unknown>): Visit {
    if (this.#stopping) throw this.#stopping;
    const account = getOrCreate(this.#accounts, accountOf(bearer), () => ({
      visits: new Set<Visit>(),
      bytes: 0,
      maxCalls: this.#maxCalls,
    }));
    if (account.visits.size >= this.#maxCalls) throw overloaded('calls');
    return new Visit(bearer, account, confirm);
  }

  /** Refuses new calls and ends those that wait, in a way that makes clients try again. */
  stop(): void {
    clearInterval(this.#timer);
    this.#stopping = new WaybillError('UNAVAILABLE', 'The server is stopping. Try again, or try another.');
    for (const { visits } of this.#accounts.values()) for (const visit of visits) visit.interrupt(this.#stopping);
  }

  async #recheck(authenticator: Authenticator): Promise<void> {
    for (const [hash, { visits }] of this.#accounts) if (visits.size === 0) this.#accounts.delete(hash);
    const hashes = [...this.#accounts.keys()].filter((key) => !key.startsWith('#'));
    if (hashes.length === 0) return;
    const valid = await authenticator.stillValid(hashes);
    for (const hash of hashes.filter((hash) => !valid.has(hash))) {
      for (const visit of this.#accounts.get(hash)?.visits ?? []) visit.interrupt(unauthenticatedError());
    }
  }
}
