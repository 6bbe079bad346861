import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLength, batchLimits } from '../../support/limits.js';
import type { Caller } from '../../support/service.js';
import type { ScheduledJob, ScheduleMessage, SetScheduleRequest } from '../messages.js';
import { type ScheduleRow, statement } from '../tables.js';
import { firstTick, haveSameTicks, never } from '../ticks.js';
import { topics } from '../topics.js';
import { toPayload } from './values.js';

type Named = Params<{ queue: string; name: string }>;

export const isNamed = ($: Named) => sql<boolean>`queue = ${$.queue} and name = ${$.name}`;
export const payloadBytes = sql<number>`coalesce(octet_length(json), octet_length(bytes))`.as('weight');

/** Gives the timing that was stored before, or else the new one. */
const upsertSchedule = statement((db, $: Params<Omit<ScheduleRow, 'lastJobId'>>) => {
  const content = { owner: $.owner, job: $.job, json: $.json, bytes: $.bytes };
  return db
    .insertInto('schedules')
    .values({ queue: $.queue, name: $.name, timing: $.timing, nextAt: $.nextAt, ...content })
    .onConflict((conflict) => conflict.columns(['queue', 'name']).doUpdateSet(content))
    .returning(['timing', 'nextAt']);
});

const updateTiming = statement((db, $: Named & Params<{ timing: string; nextAt: number }>) =>
  db.updateTable('schedules').set({ timing: $.timing, nextAt: $.nextAt }).where(isNamed($)),
);

const selectSizes = statement((db, $: Params<{ queue: string; afterName: string }>) =>
  db
    .selectFrom('schedules')
    .select(['name', payloadBytes])
    .where('queue', '=', $.queue)
    .where('name', '>', $.afterName)
    .orderBy('name')
    .limit(sql.lit(batchLimits.items)),
);

const selectRange = statement((db, $: Params<{ queue: string; afterName: string; lastName: string }>) =>
  db
    .selectFrom('schedules')
    .selectAll()
    .where('queue', '=', $.queue)
    .where('name', '>', $.afterName)
    .where('name', '<=', $.lastName)
    .orderBy('name'),
);

const deleteOne = statement((db, $: Named) => db.deleteFrom('schedules').where(isNamed($)).returning('name'));

/** Gives its next tick. */
export async function setSchedule(tx: Transaction, caller: Caller, request: SetScheduleRequest): Promise<number> {
  const { queue, name, timing = {}, job: { json = null, bytes = null, ...options } = {} } = request;
  const fresh = { queue, name, timing: JSON.stringify(timing), nextAt: firstTick(timing, tx.now) };
  const stored = await tx.first(upsertSchedule, {
    ...fresh,
    owner: caller.name,
    job: JSON.stringify(options),
    json,
    bytes,
  });
  // Every process may define it at start-up, and that must neither add a tick nor lose one.
  const nextAt = stored && haveSameTicks(JSON.parse(stored.timing), timing) ? stored.nextAt : fresh.nextAt;
  if (stored?.timing !== fresh.timing) tx.run(updateTiming, { ...fresh, nextAt });
  tx.notify(topics.scheduled);
  return nextAt;
}

export async function listSchedules(tx: Transaction, queue: string, afterName: string): Promise<ScheduleMessage[]> {
  const sizes = await tx.all(selectSizes, { queue, afterName });
  const last = sizes[batchLength(sizes, ({ weight }) => weight) - 1];
  const rows = last ? await tx.all(selectRange, { queue, afterName, lastName: last.name }) : [];
  return rows.map((row) => ({
    name: row.name,
    timing: JSON.parse(row.timing),
    job: jobOf(row),
    nextAt: row.nextAt === never ? undefined : row.nextAt,
    lastJobId: row.lastJobId ?? undefined,
  }));
}

export async function deleteSchedule(tx: Transaction, queue: string, name: string): Promise<boolean> {
  return (await tx.first(deleteOne, { queue, name })) !== undefined;
}

export function jobOf(row: ScheduleRow): ScheduledJob {
  return { ...JSON.parse(row.job), ...toPayload(row) };
}
