import type { Database } from '../db/database.js';
import { Waiters } from '../db/waiters.js';
import { onDeadline } from './hold.js';
import type { ExchangeRequest } from './messages.js';
import { queuesWith } from './rules/readiness.js';
import { inState, isClaimable } from './tables.js';
import { topics } from './topics.js';

const queuesWithClaimable = queuesWith(isClaimable);
const queuesWithWaiting = queuesWith(inState('waiting'));

/** The calls that wait for a ready job. Those with a heartbeat don't wake for a suspect. */
export class IdleWorkers {
  readonly #withHeartbeat: Waiters;
  readonly #withDeadline: Waiters;

  constructor(db: Database) {
    this.#withHeartbeat = new Waiters(db, queuesWithClaimable);
    this.#withDeadline = new Waiters(db, queuesWithWaiting);
  }

  wait({ queue, clientId }: ExchangeRequest, signal: AbortSignal): Promise<void> {
    return (clientId === onDeadline ? this.#withDeadline : this.#withHeartbeat).wait(
      topics.ready(queue),
      queue,
      signal,
    );
  }

  wakeOne(queue: string): void {
    if (!this.#withHeartbeat.releaseFirst(topics.ready(queue))) this.#withDeadline.releaseFirst(topics.ready(queue));
  }
}
