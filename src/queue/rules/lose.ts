import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { type JobRow, lossesOfSuspect } from '../tables.js';
import { buryWith } from './failures.js';
import { rescue } from './moves.js';
import { settingsOf } from './settings.js';
import { type Moving, type Ties, transition } from './transition.js';

export const lostColumns = ['attempt', 'failures', 'losses'] as const;

/** Returns jobs whose worker has gone, with no attempt used, and ends one that keeps taking its worker with it. */
export async function loseJobs(
  tx: Transaction,
  lost: (Moving & Ties & Pick<JobRow, (typeof lostColumns)[number]>)[],
): Promise<void> {
  const innocent = [];
  const guilty = [];
  for (const job of lost) {
    // A suspect only ever runs alone, so each of its losses was a lone one.
    const loneLosses = job.losses + 1 - lossesOfSuspect;
    if (loneLosses > 0 && loneLosses >= (await settingsOf(tx, job.queue)).loneLosses)
      guilty.push({ ...job, loneLosses });
    else innocent.push(job);
  }

  transition(tx, rescue, innocent, {});
  buryWith(tx, guilty, ({ loneLosses }) => killerError(loneLosses));
}

function killerError(loneLosses: number): WaybillError {
  return new WaybillError(
    'WORKER_LOST',
    `The worker's process died or hung each time it ran this job, ${loneLosses} of them with no other job running. ` +
      'Look for a crash, an endless loop or too much memory, then retry the job.',
  );
}
