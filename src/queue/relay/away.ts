import { sql } from 'kysely';
import { attachFiles, weightOfFiles } from '../../blobs/rules/files.js';
import { dropHolders } from '../../blobs/rules/refs.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { partition } from '../../support/groups.js';
import { batchLimits } from '../../support/limits.js';
import { scoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import { replaceFailures } from '../rules/failures.js';
import { attachedTo, audiencesOf, filesOf, givenTo } from '../rules/files.js';
import { cancel, endsAway, recall, recallBlocked } from '../rules/moves.js';
import { movingColumns, transition } from '../rules/transition.js';
import { inlineOf, outsideBytesOf, storeOutside } from '../rules/values.js';
import type { EndState } from '../states.js';
import { inState, isInLine, phases, startedAway, statement, turns } from '../tables.js';
import type { ReturnedJob, Ticket } from './messages.js';

// The jobs that this node has given to a peer, until their outcomes return.

type OfPeer = Params<{ holder: number }>;

const selectPage = statement((db, $: OfPeer & Params<{ phase: number; after: number }>) =>
  db
    .selectFrom('jobs')
    .select(['id', 'seq as ticket', 'token as round'])
    .where(inState('forwarded'))
    .where('holder', '=', $.holder)
    .where('claim', '=', $.phase)
    .where('seq', '>', $.after)
    .orderBy('seq')
    .limit(sql.lit(batchLimits.items)),
);

type OfJobs = Params<{ ids: string[] }>;

const selectByIds = statement((db, $: OfJobs, dialect) =>
  db.selectFrom('jobs').select(['id', 'queue', 'holder', 'token']).where(dialect.among('id', $.ids)),
);

const lockByIds = statement((db, $: OfJobs, dialect) =>
  db
    .selectFrom('jobs')
    .select([...movingColumns(dialect), 'holder', 'owner', 'token', 'claim', 'failures as oldFailures'])
    .where(dialect.among('id', $.ids))
    .where(sql<boolean>`holder + 0 < 0`)
    .modifyEnd(dialect.lock),
);

const isWith = (peers: number[]) => (job: { holder: number | null }) => peers.includes(-Number(job.holder));

const lockLoadingIn = statement((db, $: Params<{ queue: string; line: string }>, dialect) =>
  db
    .selectFrom('jobs')
    .select(movingColumns(dialect))
    .where(isInLine)
    .where('queue', '=', $.queue)
    .where('line', '=', $.line)
    .where('turn', '=', sql.lit(turns.loading))
    .modifyEnd(dialect.lock),
);

const markAsked = statement((db, $: OfPeer & OfJobs, dialect) =>
  db
    .updateTable('jobs')
    .set({ claim: phases.cancelAsked })
    .where(dialect.among('id', $.ids))
    .where(sql<boolean>`holder + 0 = ${$.holder} and claim + 0 = ${sql.lit(phases.cancelWanted)}`),
);

/** A peer's next jobs in one of `phases` or lanes, by ticket. */
export function pageOfAway(tx: Transaction, peer: number, phase: number, after = 0): Promise<Ticket[]> {
  return tx.all(selectPage, { holder: -peer, phase, after });
}

/** The queue of each of these jobs that one of `peers` has. */
export async function queuesOfAway(tx: Transaction, peers: number[], ids: string[]): Promise<Map<string, string>> {
  return new Map((await tx.all(selectByIds, { ids })).filter(isWith(peers)).map(({ id, queue }) => [id, queue]));
}

/** Those of these jobs, of `queues`, whose round is over. */
export async function settledAmong(tx: Transaction, queues: string[], jobs: Ticket[]): Promise<Ticket[]> {
  const rows = await tx.all(selectByIds, { ids: jobs.map(({ id }) => id) });
  const rounds = new Map(rows.filter(({ queue }) => queues.includes(queue)).map(({ id, token }) => [id, token]));
  return jobs.filter(({ id, round }) => (rounds.get(id) ?? 0) > round);
}

export function noteCancelsAsked(tx: Transaction, peer: number, ids: string[]): void {
  tx.run(markAsked, { holder: -peer, ids });
}

/** Takes back jobs that a peer lacks, or will never answer for. They can then be given out again. */
export async function recallJobs(tx: Transaction, peer: number, ids: string[]): Promise<void> {
  const jobs = ids.length > 0 ? (await tx.all(lockByIds, { ids })).filter(isWith([peer])) : [];
  const [unwanted, wanted] = partition(
    jobs,
    ({ claim }) => claim === phases.cancelWanted || claim === phases.cancelAsked,
  );
  const [free, keyed] = partition(wanted, ({ line }) => line === null);
  transition(tx, cancel, unwanted, {});
  transition(tx, recall, free, {});
  transition(tx, recallBlocked, keyed, {});

  // A later job of their lines that is still loading would overtake them.
  const lines = new Map(
    keyed.map(({ queue, line }) => [scoped(queue, line as string), { queue, line: line as string }]),
  );
  const loading = await Promise.all([...lines.values()].map((line) => tx.all(lockLoadingIn, line)));
  transition(tx, recallBlocked, loading.flat(), {});
}

/** Ends the jobs that one of `peers` has, in this round. Any other outcome is stale. Its files are read as `caller`. */
export async function recordOutcomes(tx: Transaction, peers: number[], caller: Caller, outcomes: ReturnedJob[]) {
  if (outcomes.length === 0) return;
  const byId = new Map(outcomes.map((outcome) => [outcome.id, outcome]));
  const jobs = (await tx.all(lockByIds, { ids: [...byId.keys()] }))
    .filter(isWith(peers))
    .map((job) => Object.assign(job, { outcome: byId.get(job.id) as ReturnedJob }))
    .filter(({ token, outcome }) => token === outcome.round);

  storeOutside(
    tx,
    'result',
    jobs.map(({ outcome }) => outcome),
  );
  replaceFailures(
    tx,
    jobs.filter(({ oldFailures, outcome }) => oldFailures + outcome.failures.length > 0).map(({ outcome }) => outcome),
  );
  await replaceAttached(
    tx,
    caller,
    jobs.filter(({ outcome }) => outcome.files),
  );

  for (const [state, ended] of Map.groupBy(jobs, ({ outcome }) => outcome.state as EndState)) {
    transition(
      tx,
      endsAway[state],
      ended.map((job) => Object.assign(job, toDetails(job.outcome))),
      {},
    );
  }
}

function toDetails(outcome: ReturnedJob) {
  const { attempt, failures, startedAt = startedAway, files } = outcome;
  const addedBytes = failures.reduce(
    (sum, { error }) => sum + error.length,
    outsideBytesOf(outcome) + weightOfFiles(files),
  );
  return { result: inlineOf(outcome), attempt, failures: failures.length, startedAt, addedBytes };
}

async function replaceAttached(
  tx: Transaction,
  caller: Caller,
  jobs: { id: string; queue: string; owner: string; outcome: ReturnedJob }[],
) {
  if (jobs.length === 0) return;
  const ids = jobs.map(({ id }) => id);
  const given = await filesOf(tx, ids, givenTo);
  await dropHolders(tx, { holders: ids.map(attachedTo) });
  const attachments = jobs.map(({ id, queue, owner, outcome }) => ({
    holder: attachedTo(id),
    audiences: audiencesOf(queue, owner),
    files: (outcome.files?.items ?? []).filter(({ name }) => !given.get(id)?.items.some((file) => file.name === name)),
  }));
  await attachFiles(tx, caller, attachments);
}
