import type { Credentials } from '../generated/waybill/local/oversight_pb.js';
import { WaybillError } from '../support/errors.js';
import { hashSecret } from '../support/secrets.js';
import type { Client } from '../support/service.js';
import type { Token } from '../tokens/messages.js';
import { trustMs } from '../tokens/trust.js';

export interface Bearer {
  hash: string;
  token: Token;
}

export function unauthenticatedError(): WaybillError {
  return new WaybillError(
    'UNAUTHENTICATED',
    'This needs a valid token, sent as `authorization: Bearer <token>`. Yours is missing, wrong, rotated or revoked.',
  );
}

/** Finds the token behind an `authorization` header. What it has read is trusted only for a moment. */
export class Authenticator {
  readonly #credentials: Client<typeof Credentials>;
  readonly #recent = new Map<string, Promise<Bearer>>();
  #recentSince = 0;

  constructor(credentials: Client<typeof Credentials>) {
    this.#credentials = credentials;
  }

  authenticate(header: string | undefined): Promise<Bearer> {
    const now = performance.now();
    if (now - this.#recentSince > trustMs) {
      this.#recent.clear();
      this.#recentSince = now;
    }
    let bearer = this.#recent.get(header ?? '');
    if (!bearer) {
      bearer = this.#lookUp(header ?? '');
      this.#recent.set(header ?? '', bearer);
    }
    return bearer;
  }

  /** Those of `hashes` that still belong to a token. */
  async stillValid(hashes: string[]): Promise<Set<string>> {
    return new Set((await this.#credentials.find({ hashes })).found.map(({ hash }) => hash));
  }

  async #lookUp(header: string): Promise<Bearer> {
    const secret = /^bearer +(wb_[\w-]{43})\s*$/i.exec(header)?.[1];
    const [bearer] = secret ? (await this.#credentials.find({ hashes: [hashSecret(secret)] })).found : [];
    if (!bearer) throw unauthenticatedError();
    return bearer as Bearer;
  }
}
