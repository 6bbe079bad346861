import type { Database } from '../../db/database.js';
import type { Dialect } from '../../db/dialect.js';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { partition } from '../../support/groups.js';
import { batchLength, batchLimits } from '../../support/limits.js';
import { type Caller, isKnownTo } from '../../support/service.js';
import { unknownJobError } from '../errors.js';
import type { JobRequest, Selection } from '../messages.js';
import { type Action, actionStates } from '../states.js';
import { type JobRow, statement } from '../tables.js';
import { topics } from '../topics.js';
import { orphanAliases } from './aliases.js';
import { forEachState, isStoredState, jobsInState } from './by-state.js';
import { countJobs } from './counts.js';
import { deleteFailures } from './failures.js';
import { dropFiles } from './files.js';
import { isNeeded, neededAmong, relinkInputs } from './inputs.js';
import { cancel, hasten, remove, revive, reviveBlocked } from './moves.js';
import { deleteLogs } from './report.js';
import { type Moving, movingColumns, type Ties, transition } from './transition.js';
import { deleteOutside } from './values.js';

export const managedColumns = (dialect: Dialect) =>
  [...movingColumns(dialect), 'holder', 'alias', 'outsideBytes', 'finishedAt'] as const;

type Managed = Moving & Ties & Pick<JobRow, 'holder' | 'alias' | 'outsideBytes' | 'finishedAt'>;

const lockJob = statement((db, $: Params<JobRequest>, dialect) =>
  db
    .selectFrom('jobs')
    .select([...managedColumns(dialect), 'owner'])
    .where('id', '=', $.id)
    .where('queue', '=', $.queue)
    .modifyEnd(dialect.lock),
);

const lockBatch = forEachState((state) =>
  statement((db, $: Params<{ queue: string; take: number }>, dialect) =>
    jobsInState(db, $.queue, state)
      .select(managedColumns(dialect))
      .where((eb) => eb.not(isNeeded(db)))
      .limit(rowLimit($.take))
      .modifyEnd(dialect.lock),
  ),
);

/** Each gives how many of the jobs it changed. */
const actions: Record<Action, (tx: Transaction, jobs: Managed[]) => number | Promise<number>> = {
  cancel(tx, jobs) {
    transition(tx, cancel, jobs, {});
    for (const { holder } of jobs) if (holder !== null) tx.notify(topics.taken(holder));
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

  purge: deleteJobs,
};

/** Deletes as many of `given` as make one batch, but none whose result is still needed, and gives that number. */
export async function deleteJobs(tx: Transaction, given: Managed[]): Promise<number> {
  const needed = await neededAmong(
    tx,
    given.filter(({ awaited }) => awaited).map(({ id }) => id),
  );
  const jobs = given.filter(({ id }) => !needed.has(id));
  // Deleting a value costs far less than reading it, so a batch may hold more bytes.
  const batch = jobs.slice(
    0,
    batchLength(jobs, ({ outsideBytes }) => outsideBytes / 16),
  );
  transition(tx, remove, batch, {});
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
  const applies = (to: string) => (actionStates[action] as readonly string[]).includes(to);

  if (id !== undefined) {
    const changed = await db.write(async (tx) => {
      const job = await tx.first(lockJob, { queue, id });
      if (!job || !isKnownTo(caller, job)) return undefined;
      return applies(job.state) ? actions[action](tx, [job]) : 0;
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
  if (!isStoredState(state) || !applies(state)) return 0;
  // Stopping at the number there were at first ends this even while more jobs arrive.
  const total = (await db.read((tx) => countJobs(tx, queue)))[state];
  let changed = 0;
  for (let batch = 1; batch > 0 && changed < total; changed += batch) {
    const take = Math.min(total - changed, batchLimits.items);
    batch = await db.write(async (tx) => actions[action](tx, await tx.all(lockBatch[state], { queue, take })));
  }
  return changed;
}
