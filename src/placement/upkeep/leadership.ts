import { randomUUID } from 'node:crypto';
import type { Context } from '../../db/part.js';
import { stand } from '../rules/elections.js';

/** No user can name it. */
const name = '#upkeep';
/** Housekeeping waits no longer than this for a leader that has died. */
const termMs = 2000;

/**
 * Says whether this engine leads the housekeeping. It stands only when a task has found work, so an
 * idle node writes nothing.
 */
export function upkeepLeadership({ db, clock }: Context): () => Promise<boolean> {
  const ticket = randomUUID();
  let askedAt = -Infinity;
  let leads: Promise<boolean>;
  return () => {
    if (Math.abs(clock.now() - askedAt) > termMs / 4) {
      askedAt = clock.now();
      leads = db.write(async (tx) => (await stand(tx, { name, ticket, forMs: termMs }, 2 * termMs)) !== undefined);
    }
    return leads;
  };
}
