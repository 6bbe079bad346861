import { blobsPart } from '../blobs/part.js';
import { annexesOf } from '../db/annex.js';
import { connect, type Target } from '../db/connect.js';
import { demandData, migrate } from '../db/migrate.js';
import type { Part } from '../db/part.js';
import { keepUp } from '../db/upkeep.js';
import type { Dial } from '../links/context.js';
import { linksPart } from '../links/part.js';
import { monitorPart } from '../monitor/part.js';
import { placementPart } from '../placement/part.js';
import { upkeepLeadership } from '../placement/upkeep/leadership.js';
import { queuePart } from '../queue/part.js';
import type { CallOut } from '../shuffler/context.js';
import { shufflerPart } from '../shuffler/part.js';
import { statePart } from '../state/part.js';
import { systemClock } from '../support/clock.js';
import { tokensPart } from '../tokens/part.js';
import { bind } from './bind.js';
import type { BackendConfig, Hooks } from './config.js';
import { engineServices } from './services.js';

const dialByGrpc: Dial = async function* (...args) {
  yield* (await import('./dial.js')).dial(...args);
};

const callOut: CallOut = async (...args) => (await import('./call-out.js')).callOut(...args);

/** Opens the database, assembles the parts on it and starts their upkeep, all in this thread. */
export async function openEngine(config: BackendConfig & { target: Target }, hooks: Hooks) {
  const { report, clock = systemClock, random = Math.random, dial = dialByGrpc } = hooks;
  const surroundings = { busyTimeoutMs: config.busyTimeoutMs, clock: hooks.clock, report };
  const db = await connect(config.target, surroundings);

  const context = { db, clock, random };
  const [placement, queue, tokens] = [placementPart(context), queuePart(context), tokensPart(context)];
  const blobs = blobsPart(context, config.blobs, config.threads);
  const monitor = monitorPart(context, queue.services.work, config);
  const state = statePart(context);
  const links = linksPart(context, {
    ...state.shared,
    ...blobs.shared,
    ...blobs.services,
    ...config.replication,
    dial,
    report,
  });
  const shuffler = shufflerPart({ ...context, callOut, report }, annexesOf(db, config.target, surroundings));
  const parts: Part<unknown>[] = [placement, blobs, queue, state, links, shuffler, tokens, monitor];
  db.chores.push(...parts.flatMap((part) => part.chores ?? []));
  const migrations = parts.flatMap((part) => part.migrations);
  try {
    if (!config.target.create) await demandData(db);
    await migrate(db, migrations, config.migrate);
  } catch (error) {
    await db.close();
    throw error;
  }

  const leads = upkeepLeadership(context);
  const upkeep = parts.flatMap((part) => part.upkeep).map((task) => keepUp(task, context, leads, report));
  return {
    migrations,
    services: bind(engineServices, {
      ...placement.services,
      ...queue.services,
      ...monitor.services,
      ...state.services,
      ...links.services,
      ...shuffler.services,
      ...tokens.services,
    }),
    async close() {
      await Promise.all([db.close(), blobs.close(), shuffler.close(), ...upkeep]);
    },
  };
}
