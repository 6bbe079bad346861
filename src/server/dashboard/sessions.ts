import type { Backend } from '../../engine/services.js';
import { hasCode, WaybillError } from '../../support/errors.js';
import { hashSecret } from '../../support/secrets.js';
import { completeAllow, type Token } from '../../tokens/messages.js';
import { adminName } from '../admin-token.js';
import type { Bearer } from '../authenticator.js';
import { Passes } from './passes.js';

const linkMs = 15 * 60_000;
export const sessionMs = 12 * 3_600_000;

const application: Token = { name: '', admin: true, allow: completeAllow({}), issuedAt: 0 };
/** A claim is a token's hash. For the application's own rights it is this, and the admin token's hash if there is one. */
const underAdmin = 'admin:';

const refusals = {
  link: 'This sign-in link has been used, or is over 15 minutes old. Sign in with a token instead.',
  session: 'You are not signed in, or your session has ended. Sign in again.',
  token: 'That is not a valid token. It may have been rotated or revoked.',
};

/**
 * Sign-in links and sessions are permits that hold a claim. So every server of a node honours
 * them, they outlast a restart, and they end when their token does.
 */
export class Sessions {
  readonly #credentials: Backend['services']['credentials'];
  readonly #links: Passes;
  readonly #sessions: Passes;

  constructor({ credentials, permits }: Backend['services']) {
    this.#credentials = credentials;
    // No user can name these permits, so no token can issue one.
    this.#links = new Passes(permits, '#sign-in', linkMs);
    this.#sessions = new Passes(permits, '#session', sessionMs);
  }

  /** The secret of a sign-in link. With no token it has all the application's rights, until the admin token changes. */
  async invite(token: string | undefined): Promise<string> {
    const claim = token === undefined ? underAdmin + (await this.#adminHash()) : hashSecret(token.trim());
    await this.#find(claim, 'token');
    return this.#links.issue(claim);
  }

  /** Trades a link's secret or a token for a session's secret. */
  async begin({ link, token = '' }: { link?: string; token?: string }): Promise<string> {
    const claim = link === undefined ? hashSecret(token.trim()) : await this.#redeem(link);
    await this.#find(claim, link === undefined ? 'token' : 'link');
    return this.#sessions.issue(claim);
  }

  async bearerOf(secret: string): Promise<Bearer> {
    return this.#find((await this.#sessions.use('read', secret)) ?? '', 'session');
  }

  /** A full disk must not keep the browser from dropping its cookie. */
  async end(secret: string): Promise<void> {
    await this.#sessions.use('redeem', secret).catch((error) => hasCode(error, 'DISK_FULL') || Promise.reject(error));
  }

  async #redeem(link: string): Promise<string> {
    try {
      return (await this.#links.use('redeem', link)) ?? '';
    } catch (error) {
      if (!hasCode(error, 'DISK_FULL')) throw error;
      throw new WaybillError('DISK_FULL', "The disk is full, so this link can't be used up. Sign in with a token.");
    }
  }

  async #adminHash(): Promise<string> {
    return (await this.#credentials.find({ hashes: [], name: adminName })).found[0]?.hash ?? '';
  }

  async #find(claim: string, given: keyof typeof refusals): Promise<Bearer> {
    if (claim.startsWith(underAdmin)) {
      const hash = await this.#adminHash();
      if (claim === underAdmin + hash) return { hash, token: application };
    } else if (claim) {
      const [bearer] = (await this.#credentials.find({ hashes: [claim] })).found;
      if (bearer) return bearer as Bearer;
    }
    throw new WaybillError('UNAUTHENTICATED', refusals[given]);
  }
}
