import type { Backend } from '../../engine/services.js';
import { WaybillError } from '../../support/errors.js';
import { hashSecret } from '../../support/secrets.js';
import { completeAllow } from '../../tokens/messages.js';
import type { Bearer } from '../authenticator.js';

/** No user can name these permits, so no token can issue one. */
const kinds = {
  link: { name: '#sign-in', ttlMs: 15 * 60_000 },
  session: { name: '#session', ttlMs: 12 * 3_600_000 },
};

export const sessionMs = kinds.session.ttlMs;

const application: Bearer = { hash: '', token: { name: '', admin: true, allow: completeAllow({}), issuedAt: 0 } };

const refusals = {
  link: 'This sign-in link has been used, or is over 15 minutes old. Sign in with a token instead.',
  session: 'You are not signed in, or your session has ended. Sign in again.',
  token: 'That is not a valid token. It may have been rotated or revoked.',
};

/**
 * Sign-in links and sessions are permits that stand for a token's hash. So every server of a node honours
 * them, they outlast a restart, and they end when their token does.
 */
export class Sessions {
  readonly #services: Backend['services'];

  constructor(services: Backend['services']) {
    this.#services = services;
  }

  /** The secret of a sign-in link. With no token, it has all the rights of the application itself. */
  async invite(token: string | undefined): Promise<string> {
    return this.#issue('link', token === undefined ? application : await this.#find(hashSecret(token), 'token'));
  }

  /** Trades a link's secret or a token for a session's secret. */
  async begin({ link, token = '' }: { link?: string; token?: string }): Promise<string> {
    if (link === undefined) return this.#issue('session', await this.#find(hashSecret(token.trim()), 'token'));
    const { json } = await this.#services.permits.redeem({ name: kinds.link.name, secret: link });
    return this.#issue('session', await this.#find(json && JSON.parse(json), 'link'));
  }

  async bearerOf(secret: string): Promise<Bearer> {
    const { json } = await this.#services.permits.read({ name: kinds.session.name, secret });
    return this.#find(json && JSON.parse(json), 'session');
  }

  async end(secret: string): Promise<void> {
    await this.#services.permits.redeem({ name: kinds.session.name, secret });
  }

  async #issue(kind: keyof typeof kinds, { hash }: Bearer): Promise<string> {
    return (await this.#services.permits.issue({ ...kinds[kind], json: JSON.stringify(hash) })).secret;
  }

  async #find(hash: string | undefined, given: keyof typeof refusals): Promise<Bearer> {
    if (hash === application.hash) return application;
    const [bearer] = hash ? (await this.#services.credentials.find({ hashes: [hash] })).found : [];
    if (!bearer) throw new WaybillError('UNAUTHENTICATED', refusals[given]);
    return bearer as Bearer;
  }
}
