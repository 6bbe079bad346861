import { WaybillError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import type { Bearer } from './authenticator.js';
import { weigh } from './weigh.js';

/** A request or reply this small always passes, so that a write that was stored can say so. */
const smallBytes = 16 * 1024;
/** Waits may take this share of a token's calls. The rest is for the calls that end those waits. */
const waitingShare = 0.8;

/** What one token has under way. */
export interface Account {
  visits: Set<Visit>;
  bytes: number;
  maxCalls: number;
}

export function overloaded(what: string): WaybillError {
  return new WaybillError('OVERLOADED', `This token has too many ${what} under way. Read your replies, and try again.`);
}

/** One call, from its first byte until both its client and the engine have finished with it. */
export class Visit {
  readonly bearer: Bearer;
  /** To be awaited once the request has been read, which may be long after its token was checked. */
  readonly confirm: (() => Promise<unknown>) | undefined;
  /** May refuse a large request, for a caller that has only a share of its token. */
  checkLarge: (() => void) | undefined;
  bytes = 0;
  readonly #account: Account;
  #controller: AbortController | undefined;
  #interruption: WaybillError | undefined;
  #ended = false;
  #working = false;

  constructor(bearer: Bearer, account: Account, confirm: Visit['confirm']) {
    this.bearer = bearer;
    this.confirm = confirm;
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
    if (!this.#account.visits.has(this)) throw this.#interruption;
    if (this.bytes + bytes > smallBytes) {
      if (this.#account.bytes - this.bytes > limits.maxHeldBytes) throw overloaded('bytes');
      this.checkLarge?.();
    }
    this.bytes += bytes;
    this.#account.bytes += bytes;
  }

  /** For a call that streams its requests: this much of what it holds has been passed on. */
  release(bytes: number): void {
    const freed = Math.min(bytes, this.bytes);
    if (this.#account.visits.has(this)) this.#account.bytes -= freed;
    this.bytes -= freed;
  }

  /** Like `hold`, for its reply, before that is encoded. */
  readonly holdReply = <Reply>(reply: Reply): Reply => {
    const bytes = weigh(reply);
    if (bytes > smallBytes) this.hold(bytes);
    return reply;
  };

  checkRoomToWait(): void {
    if (this.#account.visits.size > Math.ceil(this.#account.maxCalls * waitingShare)) throw overloaded('waits');
  }

  /** Hanging up frees nothing while `work` is still going on. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    if (this.#ended) throw this.#interruption;
    this.#working = true;
    try {
      return await work();
    } finally {
      this.#working = false;
      if (this.#ended) this.#leave();
    }
  }

  /** Ends whatever the call waits for. A write that has begun still finishes. */
  interrupt(reason: WaybillError): void {
    this.#interruption ??= reason;
    this.#controller?.abort(reason);
  }

  /** The reply has left, or the client has. `hungUp` is why a call that is still running should stop. */
  end(hungUp: WaybillError): void {
    this.#ended = true;
    this.interrupt(hungUp);
    if (!this.#working) this.#leave();
  }

  #leave(): void {
    if (this.#account.visits.delete(this)) this.#account.bytes -= this.bytes;
  }
}
