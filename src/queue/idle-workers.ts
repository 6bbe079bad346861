import type { Expression } from 'kysely';
import type { Database } from '../db/database.js';
import { type Probe, Waiters } from '../db/waiters.js';
import { onDeadline } from './hold.js';
import type { ExchangeRequest } from './messages.js';
import { type Lane, lanesWith } from './rules/readiness.js';
import { inState, isClaimable } from './tables.js';
import { topics } from './topics.js';

const keyOf = ({ route, queue }: Lane) => `${route} ${queue}`;

function probeFor(kind: Expression<boolean>): Probe {
  const find = lanesWith(kind);
  return async (tx, keys) => {
    const lanes = keys.map((key) => ({ route: Number.parseInt(key, 10), queue: key.slice(key.indexOf(' ') + 1) }));
    return (await find(tx, lanes)).map(keyOf);
  };
}

const haveClaimable = probeFor(isClaimable);
const haveWaiting = probeFor(inState('waiting'));

/** The calls that wait for a ready job. Those with a heartbeat don't wake for a suspect. */
export class IdleWorkers {
  readonly #withHeartbeat: Waiters;
  readonly #withDeadline: Waiters;

  constructor(db: Database) {
    this.#withHeartbeat = new Waiters(db, haveClaimable);
    this.#withDeadline = new Waiters(db, haveWaiting);
  }

  wait({ queue, clientId }: ExchangeRequest, signal: AbortSignal): Promise<void> {
    return (clientId === onDeadline ? this.#withDeadline : this.#withHeartbeat).wait(
      topics.ready(queue),
      keyOf({ queue, route: clientId }),
      signal,
    );
  }

  wakeOne(queue: string): void {
    if (!this.#withHeartbeat.releaseFirst(topics.ready(queue))) this.#withDeadline.releaseFirst(topics.ready(queue));
  }
}
