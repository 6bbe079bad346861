import type { Hold } from './messages.js';

/** Identifies one claim of one job. */
export function holdKey({ id, token }: Hold): string {
  return `${id} ${token}`;
}
