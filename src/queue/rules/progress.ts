import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { ReportProgressRequest } from '../messages.js';
import { statement } from '../tables.js';

const updateProgress = statement((db, $: Params<ReportProgressRequest>) =>
  db
    .updateTable('jobs')
    .set({ progress: $.json })
    .where('id', '=', $.id)
    .where('queue', '=', $.queue)
    .where('holder', '=', $.clientId)
    .where('token', '=', $.token)
    .returning('id'),
);

/** False if the client no longer holds the job. */
export async function recordProgress(tx: Transaction, request: ReportProgressRequest): Promise<boolean> {
  return (await tx.first(updateProgress, request)) !== undefined;
}
