import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { onDeadline } from '../hold.js';
import type { ExtendRequest } from '../messages.js';
import { statement } from '../tables.js';
import { topics } from '../topics.js';

const updateDeadline = statement((db, $: Params<ExtendRequest & { deadline: number }>) =>
  db
    .updateTable('jobs')
    .set({ deadline: $.deadline })
    .where('id', '=', $.id)
    .where('queue', '=', $.queue)
    .where('holder', '=', onDeadline)
    .where('token', '=', $.token)
    .returning('id'),
);

/** False if the job is no longer held under that token. */
export async function extendDeadline(tx: Transaction, request: ExtendRequest): Promise<boolean> {
  tx.notify(topics.deadline);
  return (await tx.first(updateDeadline, { ...request, deadline: tx.now + request.deadlineMs })) !== undefined;
}
