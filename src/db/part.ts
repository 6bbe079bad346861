import type { Clock } from '../support/clock.js';
import type { Database } from './database.js';
import type { Migration } from './migrate.js';
import type { Chore } from './transaction.js';
import type { UpkeepTask } from './upkeep.js';

/** What the engine gives each part. */
export interface Context {
  db: Database;
  clock: Clock;
  /** Like Math.random. */
  random(): number;
}

/** What each part gives the engine. */
export interface Part<Services> {
  migrations: Migration[];
  services: Services;
  upkeep: UpkeepTask[];
  chores?: Chore[];
}
