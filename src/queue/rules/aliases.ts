import { type Expression, type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { partition } from '../../support/groups.js';
import { scoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import { bulk, type JobRow, statement, type Tables } from '../tables.js';
import { topics } from '../topics.js';
import { dropFiles, storeFiles } from './files.js';
import { type Entry, storePayloads, toRow } from './insert.js';
import { replace, replaceBlocked } from './moves.js';
import { movingColumns, transition } from './transition.js';
import { deleteOutside } from './values.js';

// A dedupe or debounce id is an alias for the latest job that was added with it.

const columns = { alias: 'text', jobId: 'id', windowMs: 'integer' } as const;

/** Read from its job, so that ending a job need not wait for its alias. */
const freeAt = (db: Kysely<Tables>) =>
  sql<number | null>`coalesce(job_aliases.expires_at, job_aliases.window_ms + ${db
    .selectFrom('jobs')
    .select('finishedAt')
    .where(sql<boolean>`id = job_aliases.job_id`)})`;

/** Locks each alias, and gives those that it has taken. */
const takeWhere = (mayTake: (db: Kysely<Tables>, $: Params<{ now: number }>) => Expression<boolean>) =>
  bulk(columns, (db, input, $: Params<{ now: number }>) =>
    db
      .insertInto('jobAliases')
      .columns(['alias', 'jobId', 'windowMs'])
      .expression(sql`select * from ${input} where true`)
      .onConflict((conflict) =>
        conflict
          .column('alias')
          .doUpdateSet({ jobId: sql`excluded.job_id`, windowMs: sql`excluded.window_ms`, expiresAt: null })
          .where(mayTake(db, $)),
      )
      .returning('alias'),
  );

const takeIfFree = takeWhere((db, $) => sql`${freeAt(db)} <= ${$.now}`);
const takeOver = takeWhere(() => sql`true`);

const lockHolders = statement((db, $: Params<{ aliases: string[] }>, dialect) =>
  db
    .selectFrom('jobAliases')
    .select(['alias', 'jobId', 'windowMs'])
    .where(dialect.among('alias', $.aliases))
    .orderBy('alias')
    .modifyEnd(dialect.lock),
);

const lockUnstarted = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('jobs')
    .select(movingColumns(dialect))
    .where(dialect.among('id', $.ids))
    .where(sql<boolean>`coalesce(started_at, finished_at) is null`)
    .modifyEnd(dialect.lock),
);

const upsertExpiries = bulk({ ...columns, expiresAt: 'integer' }, (db, input) =>
  db
    .insertInto('jobAliases')
    .columns(['alias', 'jobId', 'windowMs', 'expiresAt'])
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) => conflict.column('alias').doUpdateSet({ expiresAt: sql`excluded.expires_at` })),
);

const deleteAlias = statement((db, $: Params<{ alias: string }>) =>
  db.deleteFrom('jobAliases').where('alias', '=', $.alias).returning(freeAt(db).as('freeAt')),
);

function aliasOf(queue: string, { name }: Caller, kind: 'dedupe' | 'debounce', id: string): string {
  return scoped(queue, scoped(name, scoped(kind, id)));
}

/** True of a job that a later add may yet replace. A dedupe id that only looks so does no harm. */
export const isDebounced = sql<boolean>`coalesce(alias, '') like ${sql.lit(`%${scoped('', scoped('debounce', ''))}%`)}`;

/** Marks as skipped the entries that a stored job, or an earlier entry, stands for. */
export async function resolveAliases(tx: Transaction, entries: Entry[]): Promise<void> {
  const firsts = new Map<string, Entry>();
  for (const entry of entries) {
    const { queue, caller, job } = entry;
    const kind = job.debounce === undefined ? 'dedupe' : 'debounce';
    entry.alias = aliasOf(queue, caller, kind, job[kind] as string);
    const first = firsts.get(entry.alias);
    if (!first) firsts.set(entry.alias, entry);
    else if (kind === 'debounce') first.latest = job;
  }

  // In one order, so that two adds of the same aliases can't deadlock.
  const rows = [...firsts.keys()].sort().map((alias) => toAliasRow(firsts.get(alias) as Entry));
  const taken = new Set((await tx.all(takeIfFree, { rows, now: tx.now })).map(({ alias }) => alias));
  const aliases = [...firsts.keys()].filter((alias) => !taken.has(alias));

  const debounced = new Map<string, Entry>();
  for (const { alias, jobId } of aliases.length > 0 ? await tx.all(lockHolders, { aliases }) : []) {
    const entry = firsts.get(alias) as Entry;
    if (entry.job.debounce === undefined) Object.assign(entry, { id: jobId, skipped: true });
    else debounced.set(jobId, entry);
  }
  if (debounced.size > 0) await replaceUnstarted(tx, debounced);

  for (const entry of entries) {
    const first = firsts.get(entry.alias as string) as Entry;
    if (first !== entry) Object.assign(entry, { id: first.id, skipped: true });
  }
}

/** Gives each job its entry's content, unless it has started. That entry is then its follow-up. */
async function replaceUnstarted(tx: Transaction, byJob: Map<string, Entry>): Promise<void> {
  const unstarted = await tx.all(lockUnstarted, { ids: [...byJob.keys()] });
  const jobs = unstarted.map((job) => {
    const entry = Object.assign(byJob.get(job.id) as Entry, { id: job.id, skipped: true });
    return { ...toRow(entry, tx.now), ...job };
  });
  const [replacing, following] = partition([...byJob.values()], ({ skipped }) => skipped);
  tx.run(takeOver, { rows: following.map(toAliasRow), now: tx.now });

  const [blocked, others] = partition(jobs, ({ state }) => state === 'blocked' || state === 'forwarded');
  transition(tx, replaceBlocked, blocked, {});
  transition(tx, replace, others, {});
  const ids = jobs.map(({ id }) => id);
  deleteOutside(tx, ids);
  storePayloads(tx, replacing);
  await dropFiles(tx, ids);
  await storeFiles(tx, replacing);
  if (jobs.some(({ startBy }) => startBy !== null)) tx.notify(topics.expiring);
}

/** The aliases of jobs that are being deleted last out their windows. One whose job never ended is free at once. */
export async function orphanAliases(tx: Transaction, jobs: Pick<JobRow, 'id' | 'alias' | 'finishedAt'>[]) {
  const byId = new Map(jobs.filter(({ alias }) => alias !== null).map((job) => [job.id, job]));
  if (byId.size === 0) return;
  const holders = await tx.all(lockHolders, { aliases: [...byId.values()].map(({ alias }) => alias as string) });
  const rows = holders.flatMap((holder) => {
    const finishedAt = byId.get(holder.jobId)?.finishedAt;
    return finishedAt === undefined
      ? []
      : { ...holder, expiresAt: finishedAt === null ? 0 : finishedAt + holder.windowMs };
  });
  tx.run(upsertExpiries, { rows });
}

/** False if the id was free already. */
export async function releaseDedupe(tx: Transaction, caller: Caller, queue: string, id: string): Promise<boolean> {
  const deleted = await tx.first(deleteAlias, { alias: aliasOf(queue, caller, 'dedupe', id) });
  return deleted !== undefined && (deleted.freeAt ?? Infinity) > tx.now;
}

function toAliasRow({ alias, id, job }: Entry) {
  return { alias: alias as string, jobId: id, windowMs: job.dedupeForMs ?? 0 };
}
