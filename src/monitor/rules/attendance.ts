import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { ReviewRequest } from '../../queue/messages.js';
import { limits } from '../../support/limits.js';
import { type Caller, canSee } from '../../support/service.js';
import { type MonitorTables, statement } from '../tables.js';

interface About {
  label: string;
  queues: string[];
}

const maxQueues = 10_000;

const selectOne = statement((db, $: Params<{ clientId: number }>) =>
  db.selectFrom('attendance').select('about').where('clientId', '=', $.clientId),
);

const upsertOne = statement((db, $: Params<MonitorTables['attendance']>) =>
  db
    .insertInto('attendance')
    .values({ clientId: $.clientId, since: $.since, about: $.about })
    .onConflict((conflict) => conflict.column('clientId').doUpdateSet({ about: $.about })),
);

const deleteGone = statement((db, _, dialect) =>
  db
    .deleteFrom('attendance')
    .where(
      dialect.amongRows(
        'clientId',
        db
          .selectFrom('attendance')
          .select('clientId')
          .where('clientId', 'not in', db.selectFrom('clients').select('id'))
          .modifyEnd(dialect.lockFree),
      ),
    ),
);

const selectLive = statement((db, $: Params<{ now: number }>) =>
  db
    .selectFrom('attendance')
    .innerJoin('clients', 'clients.id', 'attendance.clientId')
    .select(['clientId', 'since', 'about', 'expiresAt', 'leaseMs'])
    .where('expiresAt', '>', $.now)
    .orderBy('since')
    .orderBy('clientId'),
);

/** A client names its queues in the review after each beat. They are stored only when they have changed. */
export async function noteAttendance(db: Database, caller: Caller, request: ReviewRequest): Promise<void> {
  const { clientId, label = '' } = request;
  const queues = [...new Set(request.queues.filter((queue) => canSee(caller, queue)))].slice(0, maxQueues);
  const about = JSON.stringify({ label: label.slice(0, limits.maxNameBytes).toWellFormed(), queues } satisfies About);
  if ((await db.read((tx) => tx.first(selectOne, { clientId })))?.about === about) return;
  await db.write((tx) => {
    tx.run(deleteGone, {});
    tx.run(upsertOne, { clientId, since: tx.now, about });
  });
}

export async function liveAttendance(tx: Transaction) {
  return (await tx.all(selectLive, { now: tx.now })).map(({ clientId, since, about, expiresAt, leaseMs }) => ({
    ...(JSON.parse(about) as About),
    clientId,
    since,
    lastBeatAt: expiresAt - leaseMs,
  }));
}
