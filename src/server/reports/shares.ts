import { hash, randomUUID } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { dayMs } from '../../shuffler/format/days.js';
import { WaybillError } from '../../support/errors.js';
import { onAbort } from '../../support/signals.js';
import type { Visit } from '../visit.js';
import { SenderCounts } from './sender-counts.js';

/** The contents of the smallest envelope, which holds up to four reports. */
const unitBytes = 512;
/** Once one sender's requests take this much memory, it may begin only small ones. */
const maxHeldBytes = 8 * 1024 * 1024;

const slowDown = () => new WaybillError('OVERLOADED', 'This address has sent too many reports. Slow down.');

/**
 * Keeps each sender without a token to its share: so many requests, so many bytes, and so many of each at once. All of
 * them count as one token, whose allowance one could otherwise fill with requests that it never finishes.
 */
export class Shares {
  readonly #max: number;
  readonly #requests: SenderCounts;
  readonly #units: SenderCounts;
  readonly #unitsToday = new SenderCounts(dayMs);
  readonly #salt = randomUUID();
  /** A sender is known by a salted hash, and only while it has a request under way. */
  readonly #underWay = new Map<string, Set<Visit>>();
  readonly #senders = new WeakMap<Visit, string>();

  constructor({ max, per }: { max: number; per: number }) {
    this.#max = max;
    this.#requests = new SenderCounts(per);
    this.#units = new SenderCounts(per);
  }

  admit(address: string, begin: () => Visit): Visit {
    const sender = hash('sha256', this.#salt + networkOf(address));
    const visits = this.#underWay.get(sender) ?? new Set();
    if (visits.size >= this.#max) throw slowDown();
    this.#take(this.#requests, sender, 1);

    const visit = begin();
    visit.checkLarge = () => {
      const heldBytes = [...visits].reduce((sum, { bytes }) => sum + bytes, 0);
      if (heldBytes - visit.bytes > maxHeldBytes) throw slowDown();
    };
    this.#senders.set(visit, sender);
    this.#underWay.set(sender, visits.add(visit));
    onAbort(visit.signal, () => {
      visits.delete(visit);
      if (visits.size === 0) this.#underWay.delete(sender);
    });
    return visit;
  }

  /**
   * For a request that has been read. One envelope can hold a thousand reports, so its size counts too. Gives how much
   * its sender had sent today, or undefined if it has a token.
   */
  charge(visit: Visit, bytes: number): number | undefined {
    const sender = this.#senders.get(visit);
    if (sender === undefined) return undefined;
    const units = Math.max(1, Math.floor(bytes / unitBytes));
    this.#take(this.#units, sender, units);
    return this.#unitsToday.add(sender, units);
  }

  /** Any amount passes while some of the allowance is left, so none is too large for ever. */
  #take(counts: SenderCounts, sender: string, amount: number): void {
    if (counts.add(sender, amount, this.#max) >= this.#max) throw slowDown();
  }
}

/** One IPv6 host has a whole /64 to choose its addresses from. */
export function networkOf(address: string): string {
  const bare = address.replace(/^\[|\]$/g, '').replace(/%.*|^::ffff:(?=.*\.)/g, '');
  if (!isIPv6(bare)) return bare;
  const [head = [], tail = []] = bare.split('::').map((half) => half.split(':').filter(Boolean));
  return [...head, ...Array(8 - head.length - tail.length).fill('0'), ...tail].slice(0, 4).join(':');
}
