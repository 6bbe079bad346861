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
export interface Way {
  caller: Caller;
  /** The web page that sent them. */
  origin?: string;
  cobalt?: boolean;
  /** From another shuffler, where they have waited, so that their topic's window is too short. */
  relayed?: boolean;
}

/** Gives the topic of a report that may come in, and refuses any other. */
export type Admit = (label: Label, way: Way) => Topic;

export function admitterOf(topics: Topic[], now: number): Admit {
  const oldest = dayOf(now - maxWindowMs);
  // A sender's clock may be a little ahead.
  const newest = dayOf(now + dayMs);
  const byName = new Map(topics.map((topic) => [topic.name, { topic, first: dayOf(now - topic.windowMs) }]));

  return ({ topic: name, day }, way) => {
    const known = byName.get(name);
    if (!known) throw unknownTopic('shuffler', name);
    checkSender(known.topic, way);
    const first = way.relayed ? oldest : known.first;
    if (day >= first && day <= newest) return known.topic;
    throw new WaybillError(
      'INVALID_ARGUMENT',
      `The topic ${quote(name)} takes reports of the days from ${first} to ${newest}. Check the sender's clock.`,
    );
  };
}

function checkSender(topic: Topic, { caller, origin, cobalt }: Way): void {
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

/** The topics that are worth looking up. */
export function topicsOf(labels: Label[]): string[] {
  return [...new Set(labels.map(({ topic }) => topic))].filter(isName);
}
