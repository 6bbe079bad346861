import { connect, type Target } from '../db/connect.js';
import { migrate } from '../db/migrate.js';
import { keepUp } from '../db/upkeep.js';
import { Keeper } from '../generated/waybill/local/keeper_pb.js';
import { createKeeper } from '../placement/keeper.js';
import { placementPart } from '../placement/part.js';
import { queuePart } from '../queue/part.js';
import { type Clock, systemClock } from '../support/clock.js';
import type { Report } from '../support/errors.js';
import { bind } from './bind.js';
import { withRetries } from './retry.js';
import { type Backend, engineServices } from './services.js';

/** Plain data, so that it can cross to the engine's thread. */
export interface EngineConfig {
  target: Target;
  migrate: boolean;
  busyTimeoutMs: number;
}

/** What can't cross threads. */
export interface EngineHooks {
  report: Report;
  clock?: Clock;
  random?: () => number;
}

/** Opens the database, assembles the parts on it and starts their upkeep, all in this thread. */
export async function openEngine(config: EngineConfig, hooks: EngineHooks): Promise<Backend> {
  const { report, clock = systemClock, random = Math.random } = hooks;
  const db = await connect(config.target, { busyTimeoutMs: config.busyTimeoutMs, clock: hooks.clock, report });

  const placement = placementPart({ db, clock, random });
  const queue = queuePart({ db, clock, random });
  const parts = [placement, queue];
  try {
    const migrations = parts.flatMap((part) => part.migrations);
    await migrate(db, migrations, config.migrate);
  } catch (error) {
    await db.close();
    throw error;
  }

  const upkeep = parts.flatMap((part) => part.upkeep).map((task) => keepUp(task, db, clock, report));
  const served = bind(engineServices, { ...placement.services, ...queue.services });
  const services = withRetries(served, config.busyTimeoutMs);
  const local = bind({ keeper: Keeper }, { keeper: createKeeper(services.placement, clock, report) });

  return {
    services: { ...services, ...local },
    async close() {
      await Promise.all([db.close(), ...upkeep]);
    },
  };
}
