import type { Backend } from '../../engine/services.js';
import { hasCode } from '../../support/errors.js';
import { hashSecret, mintSecret } from '../../support/secrets.js';

type Permits = Backend['services']['permits'];

const maxUnstored = 1000;

/** Permits of one name. Those that a full disk refuses are kept in this process, since that is when an operator comes. */
export class Passes {
  readonly #permits: Permits;
  readonly #name: string;
  readonly #ttlMs: number;
  readonly #unstored = new Map<string, { text: string; expiresAt: number }>();

  constructor(permits: Permits, name: string, ttlMs: number) {
    this.#permits = permits;
    this.#name = name;
    this.#ttlMs = ttlMs;
  }

  async issue(text: string): Promise<string> {
    try {
      return (await this.#permits.issue({ name: this.#name, ttlMs: this.#ttlMs, json: JSON.stringify(text) })).secret;
    } catch (error) {
      if (!hasCode(error, 'DISK_FULL')) throw error;
      const secret = mintSecret('wbp');
      const [oldest = ''] = this.#unstored.keys();
      if (this.#unstored.size >= maxUnstored) this.#unstored.delete(oldest);
      this.#unstored.set(hashSecret(secret), { text, expiresAt: Date.now() + this.#ttlMs });
      return secret;
    }
  }

  /** Gives the text that `secret` was issued with, while it is valid. */
  async use(how: 'read' | 'redeem', secret: string): Promise<string | undefined> {
    const hash = hashSecret(secret);
    const unstored = this.#unstored.get(hash);
    if (how === 'redeem') this.#unstored.delete(hash);
    if (unstored) return unstored.expiresAt > Date.now() ? unstored.text : undefined;
    const { json } = await this.#permits[how]({ name: this.#name, secret });
    return json && JSON.parse(json);
  }
}
