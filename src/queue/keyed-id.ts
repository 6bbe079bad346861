import { createHash } from 'node:crypto';

/**
 * The id of the job that `owner` adds under an idempotency key: a version 8 UUID, the same each time.
 * With the node's `salt` in it, no job that comes over a link can have it.
 */
export function keyedId(salt: string, owner: string, queue: string, key: string): string {
  const hex = createHash('sha256').update(`${salt}\0${owner}\0${queue}\0${key}`).digest('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(12, 15)}-8${hex.slice(15, 18)}-${hex.slice(18, 30)}`;
}

export function isKeyedId(id: string): boolean {
  return id[14] === '8';
}
