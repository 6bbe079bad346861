import type { Tokens as TokensService } from '../generated/waybill/v1/tokens_pb.js';
import type { Gate } from '../support/gate.js';
import { checkName } from '../support/names.js';
import { check, options } from '../support/options.js';
import type { Client } from '../support/service.js';
import { z } from '../support/zod.js';
import { actions, completeAllow, type TokenAction } from './messages.js';

/** For each action, the key expressions of the names that it is allowed on, such as `'scans/*'`. */
export type Allow = Partial<Record<TokenAction, string[]>>;

export interface NewToken {
  /** It owns the jobs that the token adds, and outlives rotation. */
  name: string;
  allow?: Allow;
  /** May do everything, which includes managing tokens. */
  admin?: boolean;
}

export interface IssuedToken {
  name: string;
  /** The secret. It is shown this once. */
  token: string;
}

export interface TokenRecord extends Required<NewToken> {
  issuedAt: Date;
}

const newToken = options({
  name: z.unknown(),
  allow: options(Object.fromEntries(actions.map((action) => [action, z.array(z.string())]))),
  admin: z.boolean(),
});

/** The tokens that may call a server of this Waybill. */
export class Tokens {
  readonly #service: Client<typeof TokensService>;
  readonly #gate: Gate;

  /** @internal */
  constructor(service: Client<typeof TokensService>, gate: Gate) {
    this.#service = service;
    this.#gate = gate;
  }

  create(token: NewToken): Promise<IssuedToken> {
    return this.#gate.pass(() => {
      const { name, allow, admin = false } = check(newToken, token, 'tokens.create()');
      return this.#service.create({ name: checkName('token', name), admin, allow: completeAllow(allow) });
    });
  }

  list(): Promise<TokenRecord[]> {
    return this.#gate.pass(async () =>
      (await this.#service.list({})).tokens.map(({ name, admin, allow, issuedAt }) => ({
        name,
        admin,
        allow: Object.fromEntries(Object.entries(allow ?? {}).filter(([, patterns]) => patterns.length > 0)),
        issuedAt: new Date(issuedAt),
      })),
    );
  }

  /** Gives the name a new secret. Once this resolves, no server accepts the old one. */
  rotate(name: string): Promise<IssuedToken> {
    return this.#gate.pass(() => this.#service.rotate({ name: checkName('token', name) }));
  }

  /** Once this resolves, no server accepts the token. Its open streams and waits end within a second. */
  revoke(name: string): Promise<void> {
    return this.#gate.pass(async () => {
      await this.#service.revoke({ name: checkName('token', name) });
    });
  }
}
