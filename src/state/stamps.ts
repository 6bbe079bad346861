import { createCipheriv, randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';

// A stamp is a hybrid logical clock in one number: milliseconds times this, plus a count that may run over.

export const ticksPerMs = 1024;

export interface Version {
  stamp: number;
  node: string;
}

export function beats(a: Version, b: Version): boolean {
  return a.stamp > b.stamp || (a.stamp === b.stamp && a.node > b.node);
}

/** Text that sorts as `beats` does. */
export function formatStamp({ stamp, node }: Version): string {
  return `${stamp.toString(16).padStart(14, '0')}-${node}`;
}

export const mintNodeId = () => randomBytes(8).toString('hex');
export const isNodeId = (text: string) => /^[0-9a-f]{16}$/.test(text);
export const mintSalt = () => randomBytes(16).toString('hex');
export const isSalt = (text: string) => /^[0-9a-f]{32}$/.test(text);

/** With its stamp, this tells one write from all others. */
export function tagOf(key: string, node: string): number {
  return crc32(node + key) | 0;
}

/**
 * Sixteen bytes for each write, which nobody without the salt can predict, so nobody can make a sum of
 * them cancel out. One call of AES makes them all, many times faster than a hash of each would.
 */
export function fingerprints(salt: string, writes: readonly { stamp: number; tag: number }[]): Buffer {
  const blocks = new DataView(new ArrayBuffer(writes.length * 16));
  for (const [index, { stamp, tag }] of writes.entries()) {
    blocks.setFloat64(index * 16, stamp, true);
    blocks.setInt32(index * 16 + 8, tag, true);
  }
  return createCipheriv('aes-128-ecb', Buffer.from(salt, 'hex'), null).update(blocks);
}
