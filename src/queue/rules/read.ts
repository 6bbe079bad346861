import { sql } from 'kysely';
import { integerRow } from '../../db/row-value.js';
import { type Params, Slot } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLength } from '../../support/limits.js';
import { type Caller, isKnownTo } from '../../support/service.js';
import type { JobMessage, JobRequest, ListRequest, ListResponse, QueueSummary } from '../messages.js';
import { isState } from '../states.js';
import { type JobRow, statement } from '../tables.js';
import { columnsOf, forEachState, jobsInState, orderOf } from './by-state.js';
import { countAllJobs, countJobs, toCounts } from './counts.js';
import { loadFailures } from './failures.js';
import { filesOf } from './files.js';
import { keyOf } from './lines.js';
import { loadLogs } from './report.js';
import { allSettings, settingsOf } from './settings.js';
import { loadOutside } from './values.js';

const pageLength = 500;

const shown = [
  ...['seq', 'id', 'queue', 'owner', 'state', 'rank', 'attempt', 'outsideBytes', 'progress', 'result', 'data'],
  ...['origin', 'holder', 'claim'],
  ...['line', 'route', 'awaiting', 'startBy', 'createdAt', 'runAt', 'startedAt', 'finishedAt'],
] as const satisfies (keyof JobRow)[];

type Shown = Pick<JobRow, (typeof shown)[number]>;

const selectJob = statement((db, $: Params<JobRequest>) =>
  db.selectFrom('jobs').select(shown).where('id', '=', $.id).where('queue', '=', $.queue),
);

const selectPage = forEachState((state) =>
  statement((db, $: Params<{ queue: string; after: number[] }>) => {
    const after = orderOf[state].map(
      (_, index) => new Slot((params) => (params.after as number[])[index] ?? Number.MIN_SAFE_INTEGER),
    );
    return jobsInState(db, $.queue, state)
      .select(shown)
      .where(sql<boolean>`(${columnsOf(state)}) > ${integerRow(after)}`)
      .limit(sql.lit(pageLength));
  }),
);

export async function getJob(tx: Transaction, request: JobRequest, caller: Caller): Promise<JobMessage | undefined> {
  const rows = (await tx.all(selectJob, request)).filter((job) => isKnownTo(caller, job));
  return (await toMessages(tx, rows))[0];
}

export async function listJobs(tx: Transaction, { queue, state, after }: ListRequest): Promise<ListResponse> {
  if (!isState(state)) return { jobs: [], next: [] };
  const rows = await tx.all(selectPage[state], { queue, after });
  const fitting = batchLength(rows, ({ outsideBytes }) => outsideBytes);
  const last = fitting < rows.length || rows.length === pageLength ? rows[fitting - 1] : undefined;
  return {
    jobs: await toMessages(tx, rows.slice(0, fitting)),
    next: last ? orderOf[state].map((column) => last[column] as number) : [],
  };
}

export async function describeQueue(tx: Transaction, name: string): Promise<QueueSummary> {
  const [counts, { paused }] = await Promise.all([countJobs(tx, name), settingsOf(tx, name)]);
  return { name, paused, counts };
}

export async function describeQueues(tx: Transaction): Promise<QueueSummary[]> {
  const [rows, settings] = await Promise.all([countAllJobs(tx), allSettings(tx)]);
  const counts = Map.groupBy(rows, ({ queue }) => queue);
  return [...new Set([...counts.keys(), ...settings.keys()])]
    .sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
    .map((name) => ({ name, paused: settings.get(name)?.paused ?? false, counts: toCounts(counts.get(name) ?? []) }));
}

async function toMessages(tx: Transaction, rows: Shown[]): Promise<JobMessage[]> {
  const ids = rows.filter(({ outsideBytes }) => outsideBytes > 0).map(({ id }) => id);
  const [data, results, failures, logs, files] = await Promise.all([
    loadOutside(tx, 'data', ids),
    loadOutside(tx, 'result', ids),
    loadFailures(tx, ids),
    loadLogs(tx, ids),
    filesOf(tx, ids),
  ]);
  return rows.map((row) => ({
    id: row.id,
    queue: row.queue,
    state: row.state,
    key: row.line === null ? undefined : keyOf(row.line),
    origin: row.origin ?? undefined,
    data: row.data === null ? data.get(row.id) : { json: row.data },
    result: row.result === null ? results.get(row.id) : { json: row.result },
    progress: row.progress ?? undefined,
    failures: failures.get(row.id) ?? [],
    logs: logs.get(row.id) ?? [],
    files: files.get(row.id),
    awaiting: row.state === 'blocked' ? (row.awaiting ?? undefined) : undefined,
    startBy: row.startBy ?? undefined,
    attempt: row.attempt,
    priority: 0 - row.rank,
    createdAt: row.createdAt,
    runAt: row.runAt,
    startedAt: row.startedAt || undefined,
    finishedAt: row.finishedAt ?? undefined,
  }));
}
