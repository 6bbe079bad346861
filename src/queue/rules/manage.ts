import { type Kysely, sql } from 'kysely';
import { dropBasesOfJobs, dropBasesOfQueue } from '../../blobs/rules/bases.js';
import type { Database } from '../../db/database.js';
import type { Dialect, RowRef } from '../../db/dialect.js';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { partition } from '../../support/groups.js';
import { batchLimits, firstBatch } from '../../support/limits.js';
import { type Caller, isKnownTo } from '../../support/service.js';
import { unknownJobError } from '../errors.js';
import type { Selection } from '../messages.js';
import { type Action, actionStates, hasEnded, isState } from '../states.js';
import { type JobRow, phases, statement, type Tables } from '../tables.js';
import { topics } from '../topics.js';
import { orphanAliases } from './aliases.js';
import { forEachState, jobsInState } from './by-state.js';
import { countJobs } from './counts.js';
import { deleteFailures } from './failures.js';
import { dropFiles, filesOf } from './files.js';
import { isNeeded, neededAmong, relinkInputs } from './inputs.js';
import { cancel, hasten, remove, revive, reviveBlocked } from './moves.js';
import { leaveReceipts } from './receipts.js';
import { deleteLogs } from './report.js';
import { type Moving, movingColumns, type Ties, transition } from './transition.js';
import { deleteOutside } from './values.js';

const details = ['owner', 'holder', 'claim', 'alias', 'outsideBytes', 'finishedAt', 'round', 'owed'] as const;

export const managedColumns = (dialect: Dialect) => [...movingColumns(dialect), ...details] as const;

type Managed = Moving & Ties & Pick<JobRow, (typeof details)[number]>;

/** True of an ended job whose outcome nothing waits for: no dependant, and no node that sent it. */
export const isSpent = (db: Kysely<Tables>) => sql<boolean>`(owed is null and not ${isNeeded(db)})`;

const lockJobs = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('jobs').select(managedColumns(dialect)).where(dialect.among('id', $.ids)).modifyEnd(dialect.lock),
);

const wantCancel = statement((db, $: Params<{ refs: RowRef[] }>, dialect) =>
  db.updateTable('jobs').set({ claim: phases.cancelWanted }).where(dialect.among(dialect.refColumn, $.refs)),
);

const isUncancelled = sql<boolean>`claim not in (${sql.lit(phases.cancelWanted)}, ${sql.lit(phases.cancelAsked)})`;

/** It leaves out those that an action would pass over, or they would fill every batch. */
const lockBatchTo = (action: Action) =>
  forEachState((state) =>
    statement((db, $: Params<{ queue: string; take: number }>, dialect) =>
      jobsInState(db, $.queue, state)
        .select(managedColumns(dialect))
        .$if(action === 'purge' && hasEnded(state), (jobs) => jobs.where(isSpent(db)))
        .$if(state === 'forwarded', (jobs) => jobs.where(isUncancelled))
        .limit(rowLimit($.take))
        .modifyEnd(dialect.lock),
    ),
  );
const lockBatch = { cancel: lockBatchTo('cancel'), retry: lockBatchTo('retry'), purge: lockBatchTo('purge') };

/** Each gives how many of the jobs it changed. */
const actions: Record<Action, (tx: Transaction, jobs: Managed[]) => number | Promise<number>> = {
  cancel(tx, jobs) {
    const [sent, here] = partition(jobs, ({ state, claim }) => state === 'forwarded' && Number(claim) < phases.loading);
    transition(tx, cancel, here, {});
    for (const { state, holder } of here) if (state === 'running') tx.notify(topics.taken(holder as number));
    if (sent.length > 0) tx.run(wantCancel, { refs: sent.map(({ ref }) => ref) });
    for (const { holder } of sent) tx.notify(topics.forPeer(-(holder as number)));
    return jobs.length;
  },

  async retry(tx, jobs) {
    const [delayed, ended] = partition(jobs, ({ state }) => state === 'delayed');
    const [tied, free] = partition(ended, ({ line, awaiting }) => (line ?? awaiting) !== null);
    transition(tx, hasten, delayed, {});
    transition(tx, revive, free, {});
    transition(tx, reviveBlocked, tied, {});
    await relinkInputs(
      tx,
      tied.filter(({ awaiting }) => awaiting !== null).map(({ id }) => id),
    );
    return jobs.length;
  },

  /** A job that another node waits for is only cancelled, so that it has an outcome to send back. */
  async purge(tx, jobs) {
    const [owed, own] = partition(jobs, ({ owed }) => owed !== null);
    const open = owed.filter(({ state }) => !hasEnded(state));
    transition(tx, cancel, open, {});
    const ids = own.filter(({ outsideBytes }) => outsideBytes > 0).map(({ id }) => id);
    await dropBasesOfJobs(tx, await filesOf(tx, ids));
    return open.length + (await deleteJobs(tx, own));
  },
};

function applies(action: Action, state: string): boolean {
  return (actionStates[action] as readonly string[]).includes(state);
}

/** Applies an action to those of these jobs that are in a state for it. */
export async function applyTo(tx: Transaction, action: Action, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const jobs = await tx.all(lockJobs, { ids });
  await actions[action](
    tx,
    jobs.filter(({ state }) => applies(action, state)),
  );
}

/** Deletes as many of `given` as make one batch, but none whose result is still needed, and gives that number. */
export async function deleteJobs(tx: Transaction, given: Managed[]): Promise<number> {
  const needed = await neededAmong(
    tx,
    given.filter(({ awaited }) => awaited).map(({ id }) => id),
  );
  const jobs = given.filter(({ id }) => !needed.has(id));
  // Deleting a value costs far less than reading it, so a batch may hold more bytes.
  const batch = firstBatch(jobs, ({ outsideBytes }) => outsideBytes / 16);
  transition(tx, remove, batch, {});
  leaveReceipts(tx, batch);
  await orphanAliases(tx, batch);
  const ids = batch.filter(({ outsideBytes }) => outsideBytes > 0).map(({ id }) => id);
  if (ids.length > 0) {
    deleteOutside(tx, ids);
    deleteFailures(tx, ids);
    deleteLogs(tx, ids);
    await dropFiles(tx, ids);
  }
  return batch.length;
}

/** Applies an operator's action, and gives how many jobs it changed. */
export async function manage(
  db: Database,
  caller: Caller,
  action: Action,
  { queue, id, state }: Selection,
): Promise<number> {
  if (id !== undefined) {
    const changed = await db.write(async (tx) => {
      const job = await tx.first(lockJobs, { ids: [id] });
      if (job?.queue !== queue || !isKnownTo(caller, job)) return undefined;
      return applies(action, job.state) ? actions[action](tx, [job]) : 0;
    });
    if (changed === undefined) throw unknownJobError(queue, id);
    return changed;
  }

  if (caller.ownJobsOnly) {
    throw new WaybillError(
      'PERMISSION_DENIED',
      `To ${action} a whole state the token needs manage. Give an id instead.`,
    );
  }
  if (!isState(state) || !applies(action, state)) return 0;
  // Those of jobs that have been pruned go too.
  if (action === 'purge' && hasEnded(state)) await db.write((tx) => dropBasesOfQueue(tx, queue));
  // Stopping at the number there were at first ends this even while more jobs arrive.
  const total = (await db.read((tx) => countJobs(tx, queue)))[state];
  let changed = 0;
  for (let batch = 1; batch > 0 && changed < total; changed += batch) {
    const take = Math.min(total - changed, batchLimits.items);
    batch = await db.write(async (tx) => actions[action](tx, await tx.all(lockBatch[action][state], { queue, take })));
  }
  return changed;
}
