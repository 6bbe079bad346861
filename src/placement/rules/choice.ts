import { quote } from '../../support/names.js';
import { usual } from '../messages.js';
import type { MemberRow } from '../tables.js';

/** What a key asks of its owner. */
export interface Needs {
  group?: string;
  labels: string[];
  prefer?: string;
}

/** A member that has all but no room still has this much, so that those full by load share by keys. */
const leastRoom = 0.01;

/**
 * Keys that come together stay with one member until it is this share more burdened than the best. A commit then locks and
 * writes for few members. One that holds under 20 keys is passed over as soon as there is a better.
 */
const slack = 0.05;

/** Chooses owners among a pool's live members, and counts each choice against the next. */
export class Chooser {
  readonly #pool: string;
  readonly #members: MemberRow[];
  readonly #suited = new Map<string, MemberRow[][]>();
  #last: MemberRow | undefined;

  constructor(pool: string, members: MemberRow[]) {
    this.#pool = pool;
    this.#members = members.map((member) => ({ ...member }));
  }

  /** The member that would be about the least burdened by one more key, or the reason why there is none. */
  take(needs: Needs): MemberRow | string {
    const candidates = needs.prefer === undefined ? this.#candidates(needs) : this.#preferred(needs.prefer, needs);
    if (typeof candidates === 'string') return candidates;
    const best = candidates.reduce((a, b) => (burdenOf(b) < burdenOf(a) ? b : a));
    const last = this.#last;
    this.#last = last && candidates.includes(last) && burdenOf(last) < burdenOf(best) * (1 + slack) ? last : best;
    this.#last.keys++;
    return this.#last;
  }

  /** With no key to count, the best would get every pick. So each gets its share. `chance` is from 0 up to 1. */
  pick(needs: Needs, chance: number): MemberRow | string {
    const candidates = this.#candidates(needs);
    if (typeof candidates === 'string') return candidates;
    let left = chance * candidates.reduce((sum, member) => sum + 1 / burdenOf(member), 0);
    for (const member of candidates) {
      left -= 1 / burdenOf(member);
      if (left < 0) return member;
    }
    return candidates[0] as MemberRow;
  }

  #candidates(needs: Needs): MemberRow[] | string {
    for (const tier of this.#tiersFor(needs)) {
      const withRoom = tier.filter(hasRoom);
      const notFull = withRoom.filter(({ load }) => load < 1);
      if (withRoom.length > 0) return notFull.length > 0 ? notFull : withRoom;
    }
    return `No worker is available in pool ${quote(this.#pool)}: ${this.#shortage(needs)}.`;
  }

  /** The key's own group, and then whoever may stand in for it. */
  #tiersFor({ group = usual, labels }: Needs): MemberRow[][] {
    const kind = labels.length === 0 ? group : [group, ...labels].join('\0');
    let tiers = this.#suited.get(kind);
    if (!tiers) {
      const suited = this.#members.filter((member) => member.available && hasLabels(member, labels));
      tiers = [suited.filter((member) => member.group === group), suited.filter(({ kept }) => !kept)];
      this.#suited.set(kind, tiers);
    }
    return tiers;
  }

  #shortage(needs: Needs): string {
    if (this.#members.length === 0) return 'none has joined. Start one, with placement.join()';
    const available = this.#members.filter((member) => member.available);
    if (available.length === 0) return 'each has said that it is unavailable. Start another';
    if (!available.some((member) => hasLabels(member, needs.labels))) {
      return `none has the labels ${needs.labels.map(quote).join(', ')}. Start one that has`;
    }
    if (this.#tiersFor(needs).flat().length > 0) return 'each is at its capacity. Start another, or release keys';
    return `each is kept for a group other than ${quote(needs.group ?? usual)}. Start one for that group`;
  }

  #preferred(name: string, { group = usual, labels }: Needs): MemberRow[] | string {
    const refuse = (reason: string) => `The preferred worker ${quote(name)} ${reason}. Prefer another, or none.`;
    const member = this.#members.find((each) => each.name === name);
    if (!member) return refuse(`is unknown in pool ${quote(this.#pool)}`);
    if (!member.available) return refuse('is unavailable');
    if (member.kept && member.group !== group) return refuse(`is kept for group ${quote(member.group)}`);
    if (!hasLabels(member, labels)) return refuse('lacks a required label');
    return hasRoom(member) ? [member] : refuse('is at its capacity');
  }
}

function burdenOf({ keys, load }: MemberRow): number {
  return (keys + 1) / Math.max(1 - load, leastRoom);
}

function hasRoom({ keys, capacity }: MemberRow): boolean {
  return capacity === null || keys < capacity;
}

function hasLabels(member: MemberRow, labels: string[]): boolean {
  return labels.every((label) => JSON.parse(member.labels).includes(label));
}
