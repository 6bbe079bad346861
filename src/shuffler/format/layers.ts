import { demand } from '../../support/errors.js';
import { utf8 } from './bytes.js';

// An envelope is a layer for the shuffler, and each report in it a layer for the analyzer. A layer is the start of
// its recipient's public key, then HPKE's encapsulated key, then the ciphertext and its tag.

export type Role = 'shuffler' | 'analyzer';

export const keyIdBytes = 4;
export const headerBytes = keyIdBytes + 32;
export const tagBytes = 16;

/** What a layer's content is padded to, so that its size says little. */
export const sizeClasses: Record<Role, number[]> = {
  analyzer: [64, 256, 1024],
  shuffler: [512, 2048, 8192, 32_768, 131_072, 524_288],
};

export const maxEnvelopeBytes = headerBytes + Math.max(...sizeClasses.shuffler) + tagBytes;

export function hasLayerSize(role: Role, { length }: Uint8Array): boolean {
  return sizeClasses[role].includes(length - headerBytes - tagBytes);
}

/** HPKE's `info`, which keeps a layer from passing for one of the other role or of another version. */
export function infoOf(role: Role): Uint8Array {
  return utf8(`waybill ${role} 1`);
}

/** A key names its role, so that the two can't be swapped by mistake. */
export function formatKey(role: Role, base64url: string): string {
  return `${role}1_${base64url}`;
}

export function parseKey(role: Role, key: unknown): Uint8Array {
  const base64url = typeof key === 'string' && new RegExp(`^${formatKey(role, '([\\w-]{43})')}$`).exec(key)?.[1];
  demand(!!base64url, `keys.${role} must be the text that ${role}.publicKey() gives`);
  const binary = atob(String(base64url).replaceAll('-', '+').replaceAll('_', '/'));
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}
