import { randomInt, randomUUID } from 'node:crypto';

const uuid = /^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$/;
const idsPerPrefix = 0x1000;

export function isId(text: string): boolean {
  return uuid.test(text);
}

/** Random, so that no id comes round again, even in a database restored from a backup. */
export function randomNumberId(): number {
  return randomInt(1, 2 ** 48);
}

/**
 * Mints version 7 UUIDs that rise strictly, even if the clock is set back. The ids of one
 * millisecond share 62 random bits and end in a counter, so most cost one concatenation.
 */
export function createIdMinter(now: () => number): () => string {
  let time = 0;
  let prefix = '';
  let counter = idsPerPrefix;

  return () => {
    const present = now();
    if (present > time || counter === idsPerPrefix) {
      time = Math.max(Math.floor(present), time + 1);
      const hex = time.toString(16).padStart(12, '0');
      prefix = `${hex.slice(0, 8)}-${hex.slice(8)}-7${randomUUID().slice(15, 33)}`;
      counter = 0;
    }
    return prefix + (counter++).toString(16).padStart(3, '0');
  };
}
