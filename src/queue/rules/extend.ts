import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { onDeadline } from '../hold.js';
import type { ExtendRequest } from '../messages.js';
import { statement } from '../tables.js';
import { topics } from '../topics.js';
import { type Held, updateHeld } from './held.js';

const updateDeadline = statement((db, $: Params<Held & { deadline: number }>) =>
  updateHeld(db, $).set({ deadline: $.deadline }).returning('id'),
);

/** False if the job is no longer held under that token. */
export async function extendDeadline(tx: Transaction, request: ExtendRequest): Promise<boolean> {
  tx.notify(topics.deadline);
  const deadline = tx.now + request.deadlineMs;
  return (await tx.first(updateDeadline, { ...request, clientId: onDeadline, deadline })) !== undefined;
}
