import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { limits } from '../../support/limits.js';
import type { LogLine, ReportRequest } from '../messages.js';
import { bulk, statement } from '../tables.js';
import { updateHeld } from './held.js';

type OfJobs = Params<{ ids: string[] }>;

const storeProgress = statement(
  (db, $: Params<Omit<ReportRequest, 'progress'> & { progress: string | null; bytes: number }>) =>
    updateHeld(db, $)
      .set({ progress: sql`coalesce(${$.progress}, progress)`, outsideBytes: sql`outside_bytes + ${$.bytes}` })
      .returning('id'),
);

const insertLines = bulk({ number: 'integer', text: 'text' }, (db, input, $: Params<ReportRequest & { now: number }>) =>
  db
    .insertInto('jobLogs')
    .columns(['number', 'text', 'jobId', 'token', 'at'])
    .expression(sql`select *, ${$.id}, ${$.token}, ${$.now} from ${input} where true`)
    .onConflict((conflict) => conflict.doNothing()),
);

const deleteOldLines = statement((db, $: Params<{ id: string }>) =>
  db
    .deleteFrom('jobLogs')
    .where('jobId', '=', $.id)
    .where(
      sql`(token, number)`,
      '<=',
      db
        .selectFrom('jobLogs')
        .select(['token', 'number'])
        .where('jobId', '=', $.id)
        .orderBy('token', 'desc')
        .orderBy('number', 'desc')
        .limit(sql.lit(1))
        .offset(sql.lit(limits.maxLogLines))
        .$castTo<never>(),
    ),
);

const selectLines = statement((db, $: OfJobs, dialect) =>
  db
    .selectFrom('jobLogs')
    .select(['jobId', 'at', 'text'])
    .where(dialect.among('jobId', $.ids))
    .orderBy('jobId')
    .orderBy('token')
    .orderBy('number'),
);

const deleteLines = statement((db, $: OfJobs, dialect) =>
  db.deleteFrom('jobLogs').where(dialect.among('jobId', $.ids)),
);

/** Stores a job's progress and log lines. False if the client no longer holds it. */
export async function recordReport(tx: Transaction, request: ReportRequest): Promise<boolean> {
  const { progress = null, lines, firstLine } = request;
  // As JSON, which holds any text intact.
  const rows = lines.map((line, index) => ({ number: firstLine + index, text: JSON.stringify(line) }));
  const bytes = rows.reduce((sum, { text }) => sum + text.length, 0);
  if (!(await tx.first(storeProgress, { ...request, progress, bytes }))) return false;
  if (rows.length > 0) {
    tx.run(insertLines, { ...request, rows, now: tx.now });
    tx.run(deleteOldLines, request);
  }
  return true;
}

/** Each job's lines, oldest first. */
export async function loadLogs(tx: Transaction, ids: string[]): Promise<Map<string, LogLine[]>> {
  const rows = ids.length > 0 ? await tx.all(selectLines, { ids }) : [];
  const lines = rows.map((row) => ({ ...row, text: JSON.parse(row.text) }));
  return Map.groupBy(lines, ({ jobId }) => jobId);
}

export function deleteLogs(tx: Transaction, ids: string[]): void {
  tx.run(deleteLines, { ids });
}
