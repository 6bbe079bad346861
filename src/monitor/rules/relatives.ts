import { sql } from 'kysely';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Caller } from '../../support/service.js';
import type { ListRelativesRequest } from '../messages.js';
import { statement } from '../tables.js';
import { briefsOf, locateJob } from './briefs.js';
import { visibleQueues } from './levels.js';

const pageLength = 50;

type End = 'jobId' | 'inputId';

const selectTied = (near: End, far: End, order: 'position' | 'pending') =>
  statement((db, $: Params<{ id: string; from: number; queues: string[] }>, dialect) => {
    const queue = db.selectFrom('jobs').select('queue').where('id', '=', sql.ref<string>(far));
    const ties = db
      .selectFrom('jobInputs')
      .select([sql.ref<string>(far).as('id'), order, queue.as('queue')])
      .where(near, '=', $.id);
    return db
      .selectFrom(ties.as('ties'))
      .select('id')
      .where(dialect.among('queue', $.queues))
      .orderBy(order)
      .limit(sql.lit(pageLength + 1))
      .offset(rowLimit($.from));
  });

const selectInputs = selectTied('jobId', 'inputId', 'position');
const selectDependants = selectTied('inputId', 'jobId', 'pending');

/** Its permission names no queue, so that the caller comes with all those that it may see. */
export async function listRelatives(tx: Transaction, caller: Caller, request: ListRelativesRequest) {
  const [home, queues] = await Promise.all([locateJob(tx, caller, request.id), visibleQueues(tx, caller)]);
  if (home !== request.queue) return { jobs: [], more: false };
  const rows = await tx.all(request.dependants ? selectDependants : selectInputs, { ...request, queues });
  const ids = rows.slice(0, pageLength).map(({ id }) => id);
  return { jobs: await briefsOf(tx, ids), more: rows.length > pageLength };
}
