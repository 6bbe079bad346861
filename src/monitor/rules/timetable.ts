import { sql } from 'kysely';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Timing } from '../../queue/messages.js';
import { catchUp, never } from '../../queue/ticks.js';
import type { Caller } from '../../support/service.js';
import type { TimetableRequest, TimetableResponse } from '../messages.js';
import { statement } from '../tables.js';
import { briefsOf } from './briefs.js';
import { visibleQueues } from './levels.js';

const pageLength = 50;
const ticksShown = 3;

const selectPage = statement((db, $: Params<{ queues: string[]; from: number }>, dialect) =>
  db
    .selectFrom('schedules')
    .select(['queue', 'name', 'timing', 'nextAt', 'lastJobId'])
    .where(dialect.among('queue', $.queues))
    .orderBy('nextAt')
    .orderBy('queue')
    .orderBy('name')
    .limit(sql.lit(pageLength + 1))
    .offset(rowLimit($.from)),
);

export async function listTimetable(
  tx: Transaction,
  caller: Caller,
  { queue, from }: TimetableRequest,
): Promise<TimetableResponse> {
  const queues = (await visibleQueues(tx, caller)).filter((name) => name === (queue ?? name));
  const rows = await tx.all(selectPage, { queues, from });
  const page = rows.slice(0, pageLength);
  const lastJobs = await briefsOf(
    tx,
    page.flatMap(({ lastJobId }) => lastJobId ?? []),
  );
  const entries = page.map((row) => {
    const timing: Timing = JSON.parse(row.timing);
    const lastJob = lastJobs.find(({ id }) => id === row.lastJobId);
    return { queue: row.queue, name: row.name, timing, nextAt: ticksFrom(timing, row.nextAt), lastJob };
  });
  return { entries, more: rows.length > pageLength };
}

function ticksFrom(timing: Timing, first: number): number[] {
  const ticks: number[] = [];
  for (let at = first; at !== never && ticks.push(at) < ticksShown;) at = catchUp(timing, at, at).nextAt;
  return ticks;
}
