import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { UpkeepTask } from '../../db/upkeep.js';
import { whenDue } from '../../db/when-due.js';
import { createIdMinter } from '../../support/ids.js';
import { batchLimits, limits } from '../../support/limits.js';
import type { Timing } from '../messages.js';
import { type Addition, addJobs } from '../rules/add.js';
import { endedJobs } from '../rules/readiness.js';
import { isNamed, jobOf, payloadBytes } from '../rules/schedules.js';
import { type ScheduleRow, statement } from '../tables.js';
import { catchUp } from '../ticks.js';
import { topics } from '../topics.js';

/** Working out a tick takes a while, and calls wait meanwhile. */
const schedulesPerPass = 200;

type Named = Params<{ queue: string; name: string }>;

const selectNext = statement((db) =>
  db.selectFrom('schedules').select('nextAt as at').orderBy('nextAt').limit(sql.lit(1)),
);

const lockDue = statement((db, $: Params<{ now: number }>, dialect) =>
  db
    .selectFrom('schedules')
    .select(['queue', 'name', 'timing', 'nextAt', 'lastJobId', payloadBytes])
    .where('nextAt', '<=', $.now)
    .orderBy('nextAt')
    .limit(sql.lit(schedulesPerPass))
    .modifyEnd(dialect.lockFree),
);

const advance = statement((db, $: Named & Params<Pick<ScheduleRow, 'nextAt' | 'lastJobId'>>) =>
  db.updateTable('schedules').set({ nextAt: $.nextAt, lastJobId: $.lastJobId }).where(isNamed($)).returningAll(),
);

/** Adds a schedule's job and moves it to its next tick in one transaction, so each tick gives one job. */
export function fireSchedules(random: () => number): UpkeepTask {
  async function fire(tx: Transaction): Promise<number> {
    const due = await tx.all(lockDue, { now: tx.now });
    const lastJobs = due.flatMap(({ lastJobId }) => lastJobId ?? []);
    const ended = new Set(await endedJobs(tx, lastJobs));
    const mintId = createIdMinter(() => tx.now);

    const additions: Promise<Addition>[] = [];
    const load = { items: 0, bytes: 0 };
    for (const { lastJobId, weight, ...schedule } of due) {
      if (load.items >= batchLimits.items || load.bytes >= batchLimits.bytes) break;
      const timing: Timing = JSON.parse(schedule.timing);
      const { jobs, nextAt } = catchUp(timing, schedule.nextAt, tx.now);
      const busy = lastJobId !== null && !ended.has(lastJobId);
      const most = timing.noOverlap ? Number(!busy) : Math.floor(limits.maxBytesPerAdd / weight);
      const ids = Array.from({ length: Math.min(jobs, most) }, mintId);
      load.items += ids.length;
      load.bytes += weight * Math.max(1, ids.length);

      const advanced = tx.first(advance, { ...schedule, nextAt, lastJobId: ids.at(-1) ?? lastJobId });
      additions.push(advanced.then((row) => toAddition(row as ScheduleRow, ids, timing)));
    }
    await addJobs(tx, await Promise.all(additions));
    return additions.length;
  }

  function toAddition(row: ScheduleRow, ids: string[], { jitterMs = 0 }: Timing): Addition {
    const job = jobOf(row);
    const jobs = ids.map((id) => {
      const delayMs = Math.floor(random() * jitterMs);
      const startWithinMs = job.startWithinMs === undefined ? undefined : job.startWithinMs + delayMs;
      return { ...job, id, delayMs, startWithinMs };
    });
    return { caller: { name: row.owner }, parts: [{ queue: row.queue, jobs }] };
  }

  return whenDue(topics.scheduled, selectNext, fire);
}
