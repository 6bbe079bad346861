import { WaybillError } from '../support/errors.js';
import { getOrCreate } from '../support/groups.js';
import { type Authenticator, type Bearer, unauthenticatedError } from './authenticator.js';

/** Once one token's requests and unread replies take this much memory, it gets no more of either. */
const maxHeldBytes = 128 * 1024 * 1024;
/** A request or reply this small always passes, so that a write that was stored can say so. */
const smallBytes = 16 * 1024;
const recheckMs = 500;

interface Account {
  visits: Set<Visit>;
  bytes: number;
}

/** One call, from its first byte until its reply has left or its client has. */
export class Visit {
  readonly bearer: Bearer;
  readonly #account: Account;
  #controller: AbortController | undefined;
  #interruption: WaybillError | undefined;
  #bytes = 0;

  constructor(bearer: Bearer, account: Account) {
    this.bearer = bearer;
    this.#account = account;
    account.visits.add(this);
  }

  /** Made on demand, since only a call that waits needs one. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#interruption) this.#controller.abort(this.#interruption);
    return this.#controller.signal;
  }

  /** Counts a request's bytes until this call ends. Refuses them if its token holds too much already. */
  hold(bytes: number): void {
    if (!this.#account.visits.has(this)) return;
    const others = this.#account.bytes - this.#bytes;
    if (this.#bytes + bytes > smallBytes && others > maxHeldBytes) throw overloaded('bytes');
    this.#bytes += bytes;
    this.#account.bytes += bytes;
  }

  /** The same for its reply, before that is encoded. */
  readonly holdReply = <Reply>(reply: Reply): Reply => {
    const bytes = weigh(reply);
    if (bytes > smallBytes) this.hold(bytes);
    return reply;
  };

  /** Ends whatever the call waits for. A write that has begun still finishes. */
  interrupt(reason: WaybillError): void {
    this.#interruption ??= reason;
    this.#controller?.abort(reason);
  }

  /** `hungUp` is why a call that is still running should stop. */
  end(hungUp: WaybillError): void {
    if (this.#account.visits.delete(this)) this.#account.bytes -= this.#bytes;
    this.interrupt(hungUp);
  }
}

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
    this.#timer = setInterval(() => this.#recheck(authenticator).catch(() => {}), recheckMs);
  }

  get stopping(): boolean {
    return this.#stopping !== undefined;
  }

  begin(bearer: Bearer): Visit {
    if (this.#stopping) throw this.#stopping;
    const account = getOrCreate(this.#accounts, bearer.hash, () => ({ visits: new Set<Visit>(), bytes: 0 }));
    if (account.visits.size >= this.#maxCalls) throw overloaded('calls');
    return new Visit(bearer, account);
  }

  /** Refuses new calls and ends those that wait, in a way that makes clients try again. */
  stop(): void {
    clearInterval(this.#timer);
    this.#stopping = new WaybillError('UNAVAILABLE', 'The server is stopping. Try again, or try another.');
    for (const { visits } of this.#accounts.values()) for (const visit of visits) visit.interrupt(this.#stopping);
  }

  async #recheck(authenticator: Authenticator): Promise<void> {
    for (const [hash, { visits }] of this.#accounts) if (visits.size === 0) this.#accounts.delete(hash);
    // A listener that takes no tokens has the empty hash.
    const hashes = [...this.#accounts.keys()].filter(Boolean);
    if (hashes.length === 0) return;
    const valid = await authenticator.stillValid(hashes);
    for (const hash of hashes.filter((hash) => !valid.has(hash))) {
      for (const visit of this.#accounts.get(hash)?.visits ?? []) visit.interrupt(unauthenticatedError());
    }
  }
}

function overloaded(what: string): WaybillError {
  return new WaybillError('OVERLOADED', `This token has too many ${what} under way. Read your replies, and try again.`);
}

function weigh(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  let bytes = 8;
  if (typeof value === 'object' && value !== null) for (const field of Object.values(value)) bytes += weigh(field);
  return bytes;
}
