import { sql } from 'kysely';
import type { AnnexMaker } from '../db/annex.js';
import type { Params, Statement } from '../db/statement.js';
import { sweep } from '../db/sweep.js';
import { longIdleMs, type UpkeepTask } from '../db/upkeep.js';
import { Intake } from '../generated/waybill/local/intake_pb.js';
import { Analyzer } from '../generated/waybill/v1/analyzer_pb.js';
import { Outbox, Releases, Shuffler } from '../generated/waybill/v1/shuffler_pb.js';
import { keepSuccess } from '../support/keep-success.js';
import { lazyService } from '../support/lazy-service.js';
import type { ShufflerContext } from './context.js';
import { holdFile, migrations as holdMigrations } from './hold/tables.js';
import { notices } from './notices.js';
import { migrations, type ReportTables, statement } from './tables.js';

/** On SQLite every commit of another process is a notice. */
const gapMs = 20;

const findShuffled = statement((db) =>
  db.selectFrom('reportTopics').select('name').where('shuffler', 'is not', null).limit(sql.lit(1)),
);
const findEnvelope = statement((db) => db.selectFrom('outboxEnvelopes').select('seq').limit(sql.lit(1)));
const hasExpired = ($: Params<{ now: number }>) => sql<boolean>`expires_at <= ${$.now}`;

/** Most applications never use this part, so its rules, its cryptography and its file all wait for the first use. */
export function shufflerPart(given: Omit<ShufflerContext, 'hold'>, annexOf: AnnexMaker) {
  const hold = annexOf(holdFile, holdMigrations);
  const load = keepSuccess(async () => (await import('./assemble.js')).assemble({ ...given, hold }));

  function onceNeeded(name: 'dispatcher' | 'outboxSender', topic: string, findWork: Statement<unknown>): UpkeepTask {
    let needed = false;
    return {
      topic,
      gapMs,
      async run(db, leads) {
        needed ||= (await db.read((tx) => tx.first(findWork, {}))) !== undefined;
        return needed ? (await load())[name].run(leads) : longIdleMs;
      },
    };
  }

  return {
    migrations: [...migrations, ...hold.migrations],
    upkeep: [
      onceNeeded('dispatcher', notices.topics, findShuffled),
      onceNeeded('outboxSender', notices.outboxFilled, findEnvelope),
      sweep<ReportTables>('reportKeys', 'publicKey', hasExpired),
      sweep<ReportTables>('analyzerReports', 'seq', hasExpired),
    ],
    services: {
      shuffler: lazyService(Shuffler, async () => (await load()).services.shuffler),
      releases: lazyService(Releases, async () => (await load()).services.releases),
      analyzer: lazyService(Analyzer, async () => (await load()).services.analyzer),
      outbox: lazyService(Outbox, async () => (await load()).services.outbox),
      intake: lazyService(Intake, async () => (await load()).services.intake),
    },
    async close() {
      const assembled = await load.kept;
      await Promise.all([assembled?.dispatcher.sends.ended(), assembled?.outboxSender.sends.ended()]);
      await hold.close();
    },
  };
}
