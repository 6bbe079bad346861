import { demand, WaybillError } from '../support/errors.js';
import { isName, quote } from '../support/names.js';
import { type Caller, canSee, deniedError } from '../support/service.js';
import { dayMs, dayOf } from './format/days.js';
import type { Label } from './format/labels.js';
import { anyone } from './messages.js';
import { allowsOrigin } from './origins.js';
import { type Topic, unknownTopic } from './rules/topics.js';
import { maxWindowMs } from './settings.js';

/** How reports have come. None of this is stored. */
export interface Provenance {
  caller: Caller;
  /** The web page that sent them. */
  origin?: string;
  cobalt?: boolean;
  /** How many other shufflers they have passed through. They have waited there, so their topic's window is too short. */
  hops?: number;
  /** How much their address has sent today without a token, in envelopes of the smallest size. */
  sentToday?: number;
}

/** An address that has sent more in a day than this share of a topic's capacity is a heavy sender. */
const lightShare = 1 / 1000;

/** Gives the topic of a report that may come in, and refuses any other. */
export type Admit = (label: Label, provenance: Provenance) => Topic;

export function admitterOf(topics: Topic[], now: number): Admit {
  const oldest = dayOf(now - maxWindowMs);
  // A sender's clock may be a little ahead.
  const newest = dayOf(now + dayMs);
  const byName = new Map(topics.map((topic) => [topic.name, { topic, first: dayOf(now - topic.windowMs) }]));

  return ({ topic: name, day }, provenance) => {
    const known = byName.get(name);
    if (!known) throw unknownTopic('shuffler', name);
    checkSender(known.topic, provenance);
    const first = provenance.hops ? oldest : known.first;
    if (day >= first && day <= newest) return known.topic;
    throw new WaybillError(
      'INVALID_ARGUMENT',
      `The topic ${quote(name)} takes reports of the days from ${first} to ${newest}. Check the sender's clock.`,
    );
  };
}

function checkSender(topic: Topic, { caller, origin, cobalt }: Provenance): void {
  const { name, origins } = topic;
  if (!topic.public && caller.name === anyone) {
    throw new WaybillError('UNAUTHENTICATED', `The topic ${quote(name)} is not public. Send a token.`);
  }
  if (!topic.public && !canSee(caller, name)) throw deniedError(caller.name, `report on ${quote(name)}`);
  if (origin !== undefined && !allowsOrigin(origins.items, origin)) {
    throw new WaybillError('PERMISSION_DENIED', `This page is not among the origins of the topic ${quote(name)}.`);
  }
  demand(
    !cobalt === !topic.to?.cobalt,
    "Cobalt's reports go only to topics with a Cobalt destination, and no others do",
  );
}

/** How many reports a topic may hold with this sender's. Heavy senders leave half of it, so one can't lock the rest out. */
export function roomFor({ capacity, threshold, noise }: Topic, sentToday: number): number {
  return sentToday > capacity * lightShare ? Math.max(capacity / 2, threshold + noise) : capacity;
}

/** The topics that are worth looking up. */
export function topicsOf(labels: Label[]): string[] {
  return [...new Set(labels.map(({ topic }) => topic))].filter(isName);
}
