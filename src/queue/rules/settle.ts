import { type Params, rowRef } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { partition } from '../../support/groups.js';
import { anyToken, onDeadline } from '../hold.js';
import type { ExchangeRequest, Outcome } from '../messages.js';
import { statement } from '../tables.js';
import { backoffMs } from './backoff.js';
import { recordFailures } from './failures.js';
import { backOff, bury, complete, completeWithResult, release, snooze } from './moves.js';
import { overlay, settingsOf } from './settings.js';
import { type Moving, type Ties, tieColumns, transition } from './transition.js';
import { inlineOf, outsideBytesOf, storeOutside } from './values.js';

type Settling = Moving & Ties & { outcome: Outcome };

const lockHeld = statement((db, $: Params<{ ids: string[]; queue: string; holder: number }>, dialect) =>
  db
    .selectFrom('jobs')
    .select([rowRef(dialect), 'id', 'token', ...tieColumns])
    .where(dialect.among('id', $.ids))
    .where('queue', '=', $.queue)
    .where('holder', '=', $.holder)
    .orderBy('id')
    .modifyEnd(dialect.lock),
);

const selectHistory = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('jobs').select(['id', 'attempt', 'failures', 'settings']).where(dialect.among('id', $.ids)),
);

/** Records each outcome whose token is still current. `refused` are the others, and `tied` if any may be waited for. */
export async function settleJobs(
  tx: Transaction,
  { queue, clientId, outcomes }: Pick<ExchangeRequest, 'queue' | 'clientId' | 'outcomes'>,
  random: () => number,
): Promise<{ refused: string[]; tied: boolean }> {
  if (outcomes.length === 0) return { refused: [], tied: false };
  const sorted = outcomes.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const held = await tx.all(lockHeld, { ids: sorted.map(({ id }) => id), queue, holder: clientId });

  const byKind: Record<ReturnType<typeof kindOf>, Settling[]> = {
    done: [],
    result: [],
    failed: [],
    unfinished: [],
    snoozed: [],
  };
  const refused: string[] = [];
  let next = 0;
  // Both lists are in order of id. A job may have two outcomes, if the worker has held it twice.
  for (const outcome of sorted) {
    while ((held[next]?.id ?? outcome.id) < outcome.id) next++;
    const job = held[next];
    const current = job?.token === outcome.token || (outcome.token === anyToken && clientId === onDeadline);
    if (job?.id !== outcome.id || !current) refused.push(outcome.id);
    else {
      const { ref, id, line, awaiting, awaited } = job;
      byKind[kindOf(outcome)].push({ ref, id, queue, state: 'running', line, awaiting, awaited, outcome });
      next++;
    }
  }

  transition(tx, complete, byKind.done, {});
  transition(tx, release, byKind.unfinished, {});
  transition(
    tx,
    snooze,
    byKind.snoozed.map((job) => ({ ...job, runAt: wakeTime(tx, job.outcome) })),
    {},
  );
  if (byKind.result.length > 0) storeResults(tx, byKind.result);
  if (byKind.failed.length > 0) await failJobs(tx, queue, byKind.failed, random);
  return { refused, tied: held.some(({ line, awaited }) => line ?? awaited) };
}

function kindOf({ error, unfinished, snoozeMs, snoozeUntil, json, bytes }: Outcome) {
  if (error !== undefined) return 'failed';
  if (unfinished) return 'unfinished';
  if ((snoozeMs ?? snoozeUntil) !== undefined) return 'snoozed';
  return json === undefined && bytes === undefined ? 'done' : 'result';
}

function wakeTime(tx: Transaction, { snoozeMs = 0, snoozeUntil }: Outcome): number {
  return snoozeUntil ?? tx.now + snoozeMs;
}

function storeResults(tx: Transaction, jobs: Settling[]): void {
  const outcomes = jobs.map(({ outcome }) => outcome);
  const rows = jobs.map((job) =>
    Object.assign(job, { result: inlineOf(job.outcome), addedBytes: outsideBytesOf(job.outcome) }),
  );
  storeOutside(tx, 'result', outcomes);
  transition(tx, completeWithResult, rows, {});
}

async function failJobs(tx: Transaction, queue: string, failed: Settling[], random: () => number): Promise<void> {
  const byId = new Map(failed.map((job) => [job.id, job]));
  const [queueSettings, histories] = await Promise.all([
    settingsOf(tx, queue),
    tx.all(selectHistory, { ids: [...byId.keys()] }),
  ]);
  const jobs = histories.map((history) => {
    const { outcome, ...job } = byId.get(history.id) as Settling;
    const { error = '', permanent } = outcome;
    const settings = overlay(queueSettings, history.settings);
    const last = permanent || history.attempt >= settings.attempts;
    const runAt = tx.now + backoffMs(settings, history.attempt, random());
    return { ...job, ...history, error, addedBytes: error.length, last, runAt };
  });

  const [dead, retrying] = partition(jobs, ({ last }) => last);
  recordFailures(tx, jobs);
  transition(tx, bury, dead, {});
  transition(tx, backOff, retrying, {});
}
