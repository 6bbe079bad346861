import { createHash, randomBytes } from 'node:crypto';

/** How long a server may go on trusting what it has read of a token. A change waits this long to answer. */
export const trustMs = 200;

export function mintSecret(): string {
  return `wb_${randomBytes(32).toString('base64url')}`;
}

/** A secret is 256 random bits, so a plain hash is as good as a slow one. */
export function hashSecret(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}
