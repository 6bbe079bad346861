import { sql } from 'kysely';
import type { InputRow } from '../../db/dialect.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { partition } from '../../support/groups.js';
import { scoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import { bulk, type JobRow, statement } from '../tables.js';
import { topics } from '../topics.js';
import { type Entry, storePayloads, toRow } from './insert.js';
import { replace, replaceBlocked } from './moves.js';
import { movingColumns, transition } from './transition.js';
import { deleteOutside } from './values.js';

// A dedupe or debounce id is an alias for the latest job that was added with it.

const columns = { alias: 'text', jobId: 'id', windowMs: 'integer' } as const;

/** Locks each alias, takes it if it is free, and gives the job that has it. */
const takeIfFree = bulk(columns, (db, input, $: Params<{ now: number }>) => {
  const ifFree = <T>(value: string, column: string) =>
    sql<T>`case when job_aliases.expires_at <= ${$.now} then ${sql.raw(value)} else job_aliases.${sql.ref(column)} end`;
  return db
    .insertInto('jobAliases')
    .columns(['alias', 'jobId', 'windowMs'])
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) =>
      conflict.column('alias').doUpdateSet({
        jobId: ifFree('excluded.job_id', 'jobId'),
        windowMs: ifFree('excluded.window_ms', 'windowMs'),
        expiresAt: ifFree('null', 'expiresAt'),
      }),
    )
    .returning(['alias', 'jobId']);
});

const takeOver = bulk(columns, (db, input) =>
  db
    .insertInto('jobAliases')
    .columns(['alias', 'jobId', 'windowMs'])
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) => conflict.column('alias').doUpdateSet({ jobId: sql`excluded.job_id`, expiresAt: null })),
);

const lockUnstarted = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('jobs')
    .select(movingColumns(dialect))
    .where(dialect.among('id', $.ids))
    .where(sql<boolean>`attempt = 0 and coalesce(finished_at, 0) = 0`)
    .modifyEnd(dialect.lock),
);

type OfJobs = Params<{ aliases: string[]; ids: string[]; now: number }>;

const setExpiry = (expiresAt: ($: OfJobs) => ReturnType<typeof sql<number | null>>) =>
  statement((db, $: OfJobs, dialect) =>
    db
      .updateTable('jobAliases')
      .set({ expiresAt: expiresAt($) })
      .where(dialect.among('alias', $.aliases))
      .where(dialect.among('jobId', $.ids)),
  );

/** What becomes of an alias when its job ends, is purged before it has, or is retried. */
const expiries = {
  ended: setExpiry(($) => sql`window_ms + ${$.now}`),
  purged: setExpiry(($) => $.now),
  reopened: setExpiry(() => sql`null`),
};

const deleteAlias = statement((db, $: Params<{ alias: string }>) =>
  db.deleteFrom('jobAliases').where('alias', '=', $.alias).returning('expiresAt'),
);

function aliasOf(queue: string, { name }: Caller, kind: 'dedupe' | 'debounce', id: string): string {
  return scoped(queue, scoped(name, scoped(kind, id)));
}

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

  // In one order, so that two transactions that take the same aliases can't deadlock.
  const rows = [...firsts.keys()].sort().map((alias) => toAliasRow(firsts.get(alias) as Entry));
  const debounced = new Map<string, Entry>();
  for (const { alias, jobId } of await tx.all(takeIfFree, { rows, now: tx.now })) {
    const entry = firsts.get(alias) as Entry;
    if (jobId === entry.id) continue;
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
  tx.run(takeOver, { rows: following.map(toAliasRow) });

  const [blocked, others] = partition(jobs, ({ state }) => state === 'blocked');
  transition(tx, replaceBlocked, blocked, {});
  transition(tx, replace, others, {});
  deleteOutside(
    tx,
    jobs.map(({ id }) => id),
  );
  storePayloads(tx, replacing);
  if (jobs.some(({ startBy }) => startBy !== null)) tx.notify(topics.expiring);
}

export function updateAliases(
  tx: Transaction,
  why: keyof typeof expiries,
  jobs: { id: string; alias?: string | null }[],
) {
  if (jobs.length === 0) return;
  tx.run(expiries[why], {
    aliases: jobs.map(({ alias }) => alias as string),
    ids: jobs.map(({ id }) => id),
    now: tx.now,
  });
}

/** Jobs that are retried have their aliases again, unless later jobs have taken them. */
export function reopenAliases(tx: Transaction, jobs: Pick<JobRow, 'id' | 'alias' | 'settings'>[]): void {
  const rows = new Map<string, InputRow<typeof columns>>();
  for (const { id, alias, settings } of jobs) {
    if (alias !== null) rows.set(alias, { alias, jobId: id, windowMs: JSON.parse(settings ?? '{}').dedupeForMs ?? 0 });
  }
  updateAliases(
    tx,
    'reopened',
    jobs.filter(({ alias }) => alias),
  );
  tx.run(takeIfFree, { rows: [...rows.values()], now: tx.now });
}

/** False if the id was free already. */
export async function releaseDedupe(tx: Transaction, caller: Caller, queue: string, id: string): Promise<boolean> {
  const deleted = await tx.first(deleteAlias, { alias: aliasOf(queue, caller, 'dedupe', id) });
  return deleted !== undefined && (deleted.expiresAt ?? Infinity) > tx.now;
}

function toAliasRow({ alias, id, job }: Entry) {
  return { alias: alias as string, jobId: id, windowMs: job.dedupeForMs ?? 0 };
}
