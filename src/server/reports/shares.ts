import { hash, randomUUID } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { onAbort } from '../../support/signals.js';
import type { Visit } from '../visit.js';
import { type Rate, RateLimiter, slowDown } from './rate-limiter.js';

/** The contents of the smallest envelope, which holds up to four reports. */
const unitBytes = 512;

/** Keeps each sender without a token to its share: so many requests, so many bytes, and so many at once. */
export class Shares {
  readonly #max: number;
  readonly #requests: RateLimiter;
  readonly #sizes: RateLimiter;
  readonly #salt = randomUUID();
  /** A sender is known by a salted hash, and only while it has a request under way. */
  readonly #underWay = new Map<string, number>();
  readonly #senders = new WeakMap<Visit, string>();

  constructor(rate: Rate) {
    this.#max = rate.max;
    this.#requests = new RateLimiter(rate);
    this.#sizes = new RateLimiter(rate);
  }

  /** All strangers share one allowance of calls, which one of them could fill with requests that it never finishes. */
  async admit(address: string, begin: () => Promise<Visit>): Promise<Visit> {
    const sender = hash('sha256', this.#salt + networkOf(address));
    if ((this.#underWay.get(sender) ?? 0) >= this.#max) throw slowDown();
    this.#requests.take(sender);
    this.#count(sender, 1);
    const visit = await begin().catch((error) => {
      this.#count(sender, -1);
      throw error;
    });
    this.#senders.set(visit, sender);
    onAbort(visit.signal, () => this.#count(sender, -1));
    return visit;
  }

  /** For a request that has been read. One envelope can hold a thousand reports, so its size counts too. */
  charge(visit: Visit, bytes: number): void {
    const sender = this.#senders.get(visit);
    if (sender !== undefined) this.#sizes.take(sender, Math.max(1, Math.floor(bytes / unitBytes)));
  }

  #count(sender: string, change: number): void {
    const count = (this.#underWay.get(sender) ?? 0) + change;
    if (count > 0) this.#underWay.set(sender, count);
    else this.#underWay.delete(sender);
  }
}

/** One IPv6 host has a whole /64 to choose its addresses from. */
export function networkOf(address: string): string {
  const bare = address.replace(/^\[|\]$/g, '').replace(/%.*|^::ffff:(?=.*\.)/g, '');
  if (!isIPv6(bare)) return bare;
  const [head = [], tail = []] = bare.split('::').map((half) => half.split(':').filter(Boolean));
  return [...head, ...Array(8 - head.length - tail.length).fill('0'), ...tail].slice(0, 4).join(':');
}
