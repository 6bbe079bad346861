import { WaybillError } from '../support/errors.js';
import { type Authenticator, type Bearer, unauthenticatedError } from './authenticator.js';
import { type Account, overloaded, Visit } from './visit.js';

const recheckMs = 500;

/** Tunnels have a share of their own, or they could leave no room for the calls that they carry. */
export type Kind = 'calls' | 'tunnels';

/** A listener that takes no tokens has the empty hash, and an account under a name that no hash has. */
const accountOf = ({ hash, token }: Bearer) => hash || `#${token.name}`;

/** Every call under way, by token: it limits each token's share, and ends the calls of one that is revoked. */
export class Visits {
  readonly hungUp = new WaybillError('ABORTED', 'The client hung up.');
  readonly #accounts = { calls: new Map<string, Account>(), tunnels: new Map<string, Account>() };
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
  begin(bearer: Bearer, confirm?: () => Promise<unknown>, kind: Kind = 'calls'): Visit {
    if (this.#stopping) throw this.#stopping;
    const account = this.#accounts[kind].getOrInsertComputed(accountOf(bearer), () => ({
      visits: new Set<Visit>(),
      bytes: 0,
      maxCalls: this.#maxCalls,
    }));
    if (account.visits.size >= this.#maxCalls) throw overloaded(kind);
    return new Visit(bearer, account, confirm);
  }

  /** Refuses new calls and ends those that wait, in a way that makes clients try again. */
  stop(): void {
    clearInterval(this.#timer);
    this.#stopping = new WaybillError('UNAVAILABLE', 'The server is stopping. Try again, or try another.');
    this.#interrupt(() => true, this.#stopping);
  }

  async #recheck(authenticator: Authenticator): Promise<void> {
    const hashes = new Set<string>();
    for (const accounts of Object.values(this.#accounts)) {
      for (const [key, { visits }] of accounts) {
        if (visits.size === 0) accounts.delete(key);
        else if (!key.startsWith('#')) hashes.add(key);
      }
    }
    if (hashes.size === 0) return;
    const valid = await authenticator.stillValid([...hashes]);
    this.#interrupt((key) => hashes.has(key) && !valid.has(key), unauthenticatedError());
  }

  #interrupt(chosen: (key: string) => boolean, reason: WaybillError): void {
    for (const accounts of Object.values(this.#accounts)) {
      for (const [key, { visits }] of accounts) if (chosen(key)) for (const visit of visits) visit.interrupt(reason);
    }
  }
}
