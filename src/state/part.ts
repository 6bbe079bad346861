import type { Context } from '../db/part.js';
import { Feed } from './feed.js';
import { Scopes } from './rules/scopes.js';
import { stateService } from './state-service.js';
import { migrations } from './tables.js';
import { expireEntries } from './upkeep/expire-entries.js';
import { pruneTombstones } from './upkeep/prune-tombstones.js';

export function statePart({ db }: Context) {
  const [scopes, feed] = [new Scopes(), new Feed(db)];
  return {
    migrations,
    upkeep: [expireEntries(scopes), pruneTombstones],
    services: { state: stateService(db, scopes, feed) },
    /** What links share with it. */
    shared: { scopes, feed },
  };
}
