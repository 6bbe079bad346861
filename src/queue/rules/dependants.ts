import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { partition } from '../../support/groups.js';
import { bulk, statement } from '../tables.js';
import { topics } from '../topics.js';
import { buryWith } from './failures.js';
import { letGo, stirredLines } from './lines.js';
import { movingColumns } from './transition.js';

const countEnded = statement((db, $: Params<{ ids: string[] }>, dialect) => {
  const ofInput = db.selectFrom('jobs').where(sql<boolean>`id = input_id`);
  return db
    .updateTable('jobInputs')
    .set({ pending: 0 })
    .where(dialect.among('inputId', $.ids))
    .where('pending', '=', sql.lit(1))
    .where(sql<boolean>`coalesce(${ofInput.select(sql`finished_at is not null`.as('ended'))}, true)`)
    .returning(['jobId', 'inputId', ofInput.select('state').as('state')]);
});

const lockDependants = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('jobs')
    .select([...movingColumns(dialect), 'runAt', 'attempt', 'failures', 'settings'])
    .where(dialect.among('id', $.ids))
    .modifyEnd(dialect.lock),
);

const updateAwaiting = bulk({ ref: 'ref', awaiting: 'integer' }, (db, input, _, { refColumn }) =>
  db
    .updateTable('jobs')
    .from(input)
    .set({ awaiting: sql`input.awaiting` })
    .where(sql<boolean>`jobs.${sql.ref(refColumn)} = input.ref`),
);

const insertNudges = bulk({ inputId: 'id' }, (db, input) =>
  db.insertInto('inputNudges').columns(['inputId']).expression(db.selectFrom(input).selectAll()),
);

/** Counts those of these inputs that have ended or gone against their dependants, which may then start, or fail. */
export async function passOn(tx: Transaction, ids: string[]): Promise<void> {
  const news = new Map<string, { ended: number; failed?: { inputId: string; state: string | null } }>();
  for (const link of await tx.all(countEnded, { ids })) {
    const ofJob = news.getOrInsertComputed(link.jobId, () => ({ ended: 0 }));
    ofJob.ended++;
    if (link.state !== 'done') ofJob.failed ??= link;
  }
  if (news.size === 0) return;

  const blocked = (await tx.all(lockDependants, { ids: [...news.keys()] })).filter(({ state }) => state === 'blocked');
  const jobs = blocked.map((job) => {
    const { ended = 0, failed } = news.get(job.id) ?? {};
    const doomed = failed && !JSON.parse(job.settings ?? '{}').carryOn;
    return Object.assign(job, { awaiting: (job.awaiting ?? 0) - ended, failed: doomed ? failed : undefined });
  });

  const [doomed, spared] = partition(jobs, ({ failed }) => failed);
  buryWith(tx, doomed, ({ failed }) => inputError(failed?.inputId, failed?.state));
  const [free, held] = partition(spared, ({ awaiting, line }) => awaiting === 0 && line === null);
  letGo(tx, free);
  tx.run(updateAwaiting, { rows: held });
  for (const job of held) if (job.awaiting === 0) tx.defer(stirredLines, job);
}

/** Leaves `passOn` to upkeep. */
export function passOnLater(tx: Transaction, ids: string[]): void {
  tx.run(insertNudges, { rows: ids.map((inputId) => ({ inputId })) });
  tx.notify(topics.nudged);
}

function inputError(id: string | undefined, state: string | null | undefined): WaybillError {
  const fate = state ? `is ${state}. Retry that job, and then this one` : 'was deleted. Add both again';
  return new WaybillError('INPUT_FAILED', `The job ${id}, which this one waited for, ${fate}.`);
}
