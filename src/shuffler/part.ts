import type { DescService } from '@bufbuild/protobuf';
import { sql } from 'kysely';
import type { AnnexMaker } from '../db/annex.js';
import type { Params, Statement } from '../db/statement.js';
import { sweep } from '../db/sweep.js';
import { longIdleMs, type UpkeepTask } from '../db/upkeep.js';
import { Intake } from '../generated/waybill/local/intake_pb.js';
import { Analyzer } from '../generated/waybill/v1/analyzer_pb.js';
import { Outbox, Releases, Shuffler } from '../generated/waybill/v1/shuffler_pb.js';
import type { Implementation } from '../support/service.js';
import type { ShufflerContext } from './context.js';
import { holdFile, migrations as holdMigrations } from './hold/tables.js';
import { notices } from './notices.js';
import { migrations, type ReportTables, statement } from './tables.js';
import type { Workings } from './workings.js';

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
  let loading: Promise<Workings> | undefined;
  const load = () => {
    loading ??= import('./workings.js').then(({ createWorkings }) => createWorkings({ ...given, hold }));
    return loading;
  };
  const serviceOf = (name: keyof Workings['services']) => async () => (await load()).services[name];

  function onceNeeded(name: 'dispatcher' | 'postman', topic: string, findWork: Statement<unknown>): UpkeepTask {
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
      onceNeeded('postman', notices.outboxFilled, findEnvelope),
      sweep<ReportTables>('reportKeys', 'publicKey', hasExpired),
      sweep<ReportTables>('analyzerReports', 'seq', hasExpired),
    ],
    services: {
      shuffler: lazily(Shuffler, serviceOf('shuffler')),
      releases: lazily(Releases, serviceOf('releases')),
      analyzer: lazily(Analyzer, serviceOf('analyzer')),
      outbox: lazily(Outbox, serviceOf('outbox')),
      intake: lazily(Intake, serviceOf('intake')),
    },
    async close() {
      const workings = await loading;
      await Promise.all([workings?.dispatcher.errands.ended(), workings?.postman.errands.ended()]);
      await hold.close();
    },
  };
}

function lazily<Service extends DescService>(service: Service, load: () => Promise<object>): Implementation<Service> {
  const methods = service.methods.map(({ localName, methodKind }) => {
    const call = async (...args: unknown[]) => Reflect.get(await load(), localName)(...args);
    async function* stream(...args: unknown[]) {
      yield* await call(...args);
    }
    return [localName, methodKind === 'unary' ? call : stream];
  });
  return Object.fromEntries(methods);
}
