import type { Duration } from '../../support/duration.js';
import { checkKey, checkName } from '../../support/names.js';
import { check, options, positiveDuration } from '../../support/options.js';
import { type Fence, fence } from './fence.js';
import type { Session } from './session.js';

export interface ChecksumOptions {
  fence?: Fence;
  /** How long it is kept. Default 24 h. */
  ttl?: Duration;
}

const checksumOptions = options({ fence, ttl: positiveDuration });

/** What each key's content last summed to, so that a new owner can tell a stale local copy. */
export class Checksums {
  readonly #session: Session;

  /** @internal */
  constructor(session: Session) {
    this.#session = session;
  }

  /** The family `key` shows in assignments, and lasts afresh each time that its key gets a new owner. */
  set(family: string, key: string, checksum: string, options?: ChecksumOptions): Promise<void> {
    return this.#session.gate.pass(async () => {
      const { fence, ttl: ttlMs = 86_400_000 } = check(checksumOptions, options ?? {}, 'checksums.set()');
      const request = { ...placeOf(family, key), checksum: checkKey('checksum', checksum), ttlMs, fence };
      await this.#session.checksums.set(request);
    });
  }

  get(family: string, key: string): Promise<string | undefined> {
    return this.#session.gate.pass(async () => (await this.#session.checksums.get(placeOf(family, key))).checksum);
  }
}

function placeOf(family: unknown, key: unknown) {
  return { family: checkName('family', family), key: checkKey('key', key) };
}
