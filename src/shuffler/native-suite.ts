import { createDecipheriv, createHmac, createPrivateKey, createPublicKey, diffieHellman } from 'node:crypto';
import { Aes128Gcm, CipherSuite, DhkemX25519HkdfSha256, HkdfSha256, type RecipientContextParams } from '@hpke/core';
import { join, utf8 } from './format/bytes.js';
import { tagBytes } from './format/layers.js';

// The library runs HPKE, on these primitives from node:crypto. Web Crypto's make each step a trip to the thread pool.

type Data = ArrayBufferLike | ArrayBufferView;

/** Both halves of an X25519 key, in base64url. */
export interface KeyPair {
  publicKey: string;
  privateKey: string;
}

const none = new Uint8Array();
const curve = { kty: 'OKP', crv: 'X25519' };
const kemLabels = { extract: utf8('eae_prk'), expand: utf8('shared_secret') };

const view = (data: Data) =>
  ArrayBuffer.isView(data) ? Buffer.from(data.buffer, data.byteOffset, data.byteLength) : Buffer.from(data);
const hmac = (key: Data) => createHmac('sha256', view(key));
const own = (bytes: Uint8Array) => new Uint8Array(bytes).buffer;

class NativeHkdf extends HkdfSha256 {
  override async extract(salt: Data, ikm: Data): Promise<ArrayBuffer> {
    return own(hmac(salt).update(view(ikm)).digest());
  }

  /** This suite never asks for more than one block. */
  override async extractAndExpand(salt: Data, ikm: Data, info: Data, length: number): Promise<ArrayBuffer> {
    const key = hmac(salt).update(view(ikm)).digest();
    return own(hmac(key).update(view(info)).update('\x01').digest().subarray(0, length));
  }
}

class NativeKem extends DhkemX25519HkdfSha256 {
  readonly #kdf = new NativeHkdf();
  readonly #publicKey;
  readonly #privateKey;

  constructor({ publicKey, privateKey }: KeyPair) {
    super();
    this.#kdf.init(join([utf8('KEM'), Uint8Array.of(0, this.id)]));
    this.#publicKey = Buffer.from(publicKey, 'base64url');
    this.#privateKey = createPrivateKey({ format: 'jwk', key: { ...curve, x: publicKey, d: privateKey } });
  }

  /** RFC 9180, section 4.1. OpenSSL refuses a point of low order. */
  override async decap(params: RecipientContextParams): Promise<ArrayBuffer> {
    const enc = view(params.enc);
    const publicKey = createPublicKey({ format: 'jwk', key: { ...curve, x: enc.toString('base64url') } });
    const ikm = this.#kdf.buildLabeledIkm(
      kemLabels.extract,
      diffieHellman({ privateKey: this.#privateKey, publicKey }),
    );
    const info = this.#kdf.buildLabeledInfo(kemLabels.expand, join([enc, this.#publicKey]), this.secretSize);
    return this.#kdf.extractAndExpand(none, ikm, info, this.secretSize);
  }
}

class NativeAes extends Aes128Gcm {
  override createEncryptionContext(key: Data) {
    return {
      seal: (iv: Data, data: Data, aad: Data) => super.createEncryptionContext(key).seal(iv, data, aad),
      open: async (iv: Data, data: Data, aad: Data) => own(openGcm(view(key), view(iv), view(data), view(aad))),
    };
  }
}

/** Opens AES-128-GCM output that ends in its tag, or throws. */
export function openGcm(key: Uint8Array, nonce: Uint8Array, sealed: Uint8Array, aad = none as Uint8Array): Buffer {
  const decipher = createDecipheriv('aes-128-gcm', key, nonce, { authTagLength: tagBytes });
  const content = decipher.setAAD(aad).setAuthTag(sealed.subarray(-tagBytes)).update(sealed.subarray(0, -tagBytes));
  decipher.final();
  return content;
}

/** The sender's suite, for opening what was sealed to one key. */
export function nativeSuite(pair: KeyPair): CipherSuite {
  return new CipherSuite({ kem: new NativeKem(pair), kdf: new NativeHkdf(), aead: new NativeAes() });
}
