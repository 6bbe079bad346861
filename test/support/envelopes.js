import { randomBytes } from 'node:crypto';
import { Aes128Gcm, CipherSuite, DhkemX25519HkdfSha256, HkdfSha256 } from '@hpke/core';

// The formats of docs/shuffler.md, written again with the stock library, for what `seal` would refuse to make.

export const stockSuite = new CipherSuite({
  kem: new DhkemX25519HkdfSha256(),
  kdf: new HkdfSha256(),
  aead: new Aes128Gcm(),
});

export async function layerOf(content, key, binding = '') {
  const [, role, text] = /^([a-z]+)1_(.*)$/.exec(key);
  const raw = Buffer.from(text, 'base64url');
  const recipientPublicKey = await stockSuite.kem.deserializePublicKey(raw);
  const info = Buffer.from(`waybill ${role} 1`);
  const { enc, ct } = await stockSuite.seal({ recipientPublicKey, info }, content, Buffer.from(binding));
  return Buffer.concat([raw.subarray(0, 4), Buffer.from(enc), Buffer.from(ct)]);
}

/** A shuffler can't tell this from a report with a short value. */
export const fakeReport = (label, bytes = 116) => ({ ...label, body: randomBytes(bytes) });

export function envelopeOf(reports, key) {
  const fields = reports.flatMap(({ topic, crowd, day, body }) => [Buffer.from(`${topic}\n${crowd}\n${day}`), body]);
  const contents = Buffer.concat(fields.flatMap((field) => [Buffer.of(field.length >> 8, field.length), field]));
  let size = 512;
  while (size < contents.length) size *= 4;
  return layerOf(Buffer.concat([contents], size), key);
}
