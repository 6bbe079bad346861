import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { JobError } from '../../queue/job-error.js';
import { keyOf } from '../../queue/rules/lines.js';
import { type Caller, canSee } from '../../support/service.js';
import type { JobBrief } from '../messages.js';
import { type MonitorTables, statement } from '../tables.js';

const briefLength = 200;
/** Lists and searches read no value that is larger, so that a few huge jobs can't slow them. */
const maxReadBytes = sql.lit(64 * 1024);

/** Of a row of `jobs`, wherever it is stored. */
export const payloadOf = (db: Kysely<MonitorTables>) =>
  sql<string | null>`coalesce(jobs.data, ${db
    .selectFrom('jobValues')
    .select('json')
    .where(sql<boolean>`job_id = jobs.id and role = 'data' and octet_length(json) <= ${maxReadBytes}`)})`;

export const latestErrorOf = (db: Kysely<MonitorTables>) =>
  sql<string | null>`case when jobs.failures > 0 then ${db
    .selectFrom('jobFailures')
    .select('error')
    .where(sql<boolean>`job_id = jobs.id and number = jobs.failures and octet_length(error) <= ${maxReadBytes}`)} end`;

const selectBriefs = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('jobs')
    .select(['id', 'queue', 'state', 'line', 'attempt', 'rank', 'runAt', 'startedAt', 'finishedAt'])
    .select([
      sql<string | null>`substr(${payloadOf(db)}, 1, ${sql.lit(briefLength)})`.as('data'),
      sql<string | null>`substr(progress, 1, ${sql.lit(briefLength)})`.as('progress'),
      latestErrorOf(db).as('error'),
    ])
    .where(dialect.among('id', $.ids)),
);

/** In the order of `ids`, without those that are gone. */
export async function briefsOf(tx: Transaction, ids: string[]): Promise<JobBrief[]> {
  const rows = ids.length > 0 ? await tx.all(selectBriefs, { ids }) : [];
  const rowOf = new Map(rows.map((row) => [row.id, row]));
  return ids
    .flatMap((id) => rowOf.get(id) ?? [])
    .map((row) => ({
      id: row.id,
      queue: row.queue,
      state: row.state,
      key: row.line === null ? undefined : keyOf(row.line),
      attempt: row.attempt,
      priority: 0 - row.rank,
      runAt: row.runAt,
      startedAt: row.startedAt || undefined,
      finishedAt: row.finishedAt ?? undefined,
      data: row.data ?? undefined,
      progress: row.progress ?? undefined,
      error: row.error === null ? undefined : summarize(JSON.parse(row.error)),
    }));
}

export async function locateJob(tx: Transaction, caller: Caller, id: string): Promise<string | undefined> {
  return (await briefsOf(tx, [id])).find(({ queue }) => canSee(caller, queue))?.queue;
}

function summarize({ name, message }: Partial<JobError>): string {
  return [name, message].filter(Boolean).join(': ').slice(0, briefLength).toWellFormed();
}
