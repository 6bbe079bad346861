import { setImmediate as nextTurn } from 'node:timers/promises';
import type { CipherSuite } from '@hpke/core';
import { hasLayerSize, headerBytes, infoOf, keyIdBytes, type Role } from './format/layers.js';
import { type KeyPair, nativeSuite } from './native-suite.js';

/** About a millisecond of work. Jobs share this thread, and get a turn in between. */
const opensPerTurn = 12;
/** A large layer counts as one more open for each of these, for the reports that are then read from it. */
const bytesPerOpen = 2048;

/** Gives a layer's content, or undefined if it doesn't open. */
export type Open = (layer: Uint8Array, binding?: Uint8Array) => Promise<Uint8Array | undefined>;

interface Key {
  publicKey: string;
  id: Buffer;
  suite: CipherSuite;
}

/** Opens the layers that were sealed for one role. */
export class Opener {
  readonly #role: Role;
  readonly #info: Uint8Array;
  #imported: Key[] = [];
  #opens = 0;

  constructor(role: Role) {
    this.#role = role;
    this.#info = infoOf(role);
  }

  /** The way to open what was sealed to any of these keys. */
  using(pairs: KeyPair[]): Open {
    const keys = pairs.map(
      (pair) =>
        this.#imported.find(({ publicKey }) => publicKey === pair.publicKey) ?? {
          publicKey: pair.publicKey,
          id: Buffer.from(pair.publicKey, 'base64url').subarray(0, keyIdBytes),
          suite: nativeSuite(pair),
        },
    );
    this.#imported = keys;

    return async (layer, binding) => {
      if (this.#opens >= opensPerTurn) {
        this.#opens = 0;
        await nextTurn();
      }
      this.#opens += Math.ceil(layer.length / bytesPerOpen);
      const key = keys.find(({ id }) => id.equals(layer.subarray(0, keyIdBytes)));
      if (!key || !hasLayerSize(this.#role, layer)) return undefined;
      // The suite holds the key itself.
      const params = {
        recipientKey: undefined as never,
        enc: layer.subarray(keyIdBytes, headerBytes),
        info: this.#info,
      };
      return key.suite.open(params, layer.subarray(headerBytes), binding).then(
        (content) => new Uint8Array(content),
        () => undefined,
      );
    };
  }
}
