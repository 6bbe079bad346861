import type { Duration } from '../../support/duration.js';
import { limits } from '../../support/limits.js';
import { checkName } from '../../support/names.js';
import { check, options, positiveDuration } from '../../support/options.js';
import { encodeJson } from '../../support/payload.js';
import type { Session } from './session.js';

export interface PermitOptions {
  /** How long a permit lasts. Default 60 s. */
  ttl?: Duration;
}

const permitOptions = options({ ttl: positiveDuration });

/** Short-lived secrets, each of which stands for a value, and only under this name. */
export class Permits<Value = unknown> {
  readonly name: string;
  readonly #session: Session;
  readonly #ttlMs: number;

  /** @internal */
  constructor(session: Session, name: unknown, given: unknown) {
    this.name = checkName('permit', name);
    this.#session = session;
    this.#ttlMs = check(permitOptions, given ?? {}, 'permits()').ttl ?? 60_000;
  }

  /** Gives the secret, which is safe in a URL. Only its hash is stored. */
  issue(value: Value, options?: PermitOptions): Promise<string> {
    return this.#session.gate.pass(async () => {
      const { ttl: ttlMs = this.#ttlMs } = check(permitOptions, options ?? {}, 'issue()');
      const json = encodeJson(value, "The permit's value", limits.maxPermitBytes);
      return (await this.#session.permits.issue({ name: this.name, json, ttlMs })).secret;
    });
  }

  /** The value, or undefined if the permit is unknown, expired, redeemed or revoked. */
  read(secret: string): Promise<Value | undefined> {
    return this.#show('read', secret);
  }

  /** Like `read`, but ends the permit. Of any number of calls, one gets the value. */
  redeem(secret: string): Promise<Value | undefined> {
    return this.#show('redeem', secret);
  }

  /** False if there was nothing left to revoke. */
  async revoke(secret: string): Promise<boolean> {
    return (await this.redeem(secret)) !== undefined;
  }

  /** A secret comes from outside, so whatever can't be one is simply unknown. */
  #show(method: 'read' | 'redeem', secret: unknown): Promise<Value | undefined> {
    return this.#session.gate.pass(async () => {
      if (typeof secret !== 'string' || secret.length > limits.maxKeyBytes) return undefined;
      const { json } = await this.#session.permits[method]({ name: this.name, secret });
      return json === undefined ? undefined : JSON.parse(json);
    });
  }
}
