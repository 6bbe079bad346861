import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { isLiveMember } from '../../placement/rules/heartbeats.js';
import { hasOwner } from '../../placement/tables.js';
import { keyOf } from '../../queue/rules/lines.js';
import { poolOf } from '../../queue/rules/sticky.js';
import { inState } from '../../queue/tables.js';
import { isName } from '../../support/names.js';
import { unscoped } from '../../support/scope.js';
import { type Caller, canSee } from '../../support/service.js';
import type { OwnedKeys, WorkerProcess } from '../messages.js';
import { statement } from '../tables.js';
import { liveAttendance } from './attendance.js';

const keysPerPage = 200;

const countRunning = statement((db, $: Params<{ holders: number[] }>, dialect) =>
  db
    .selectFrom('jobs')
    .select(['holder', 'queue', db.fn.countAll<number>().as('running')])
    .where(inState('running'))
    .where(dialect.among('holder', $.holders))
    .groupBy(['holder', 'queue']),
);

const selectMembers = statement((db, $: Params<{ now: number }>) =>
  db.selectFrom('members').select(['pool', 'clientId', 'keys']).where(isLiveMember(db, $.now)).orderBy('pool'),
);

const selectKeys = statement((db, $: Params<{ pool: string; worker: string; after: number; now: number }>) => {
  const member = db
    .selectFrom('members')
    .select('members.id')
    .where('pool', '=', $.pool)
    .where('name', '=', $.worker)
    .where(isLiveMember(db, $.now))
    .limit(sql.lit(1));
  return db
    .selectFrom('assignments')
    .select(['id', 'version'])
    .where(hasOwner)
    .where('member', '=', member)
    .where('version', '>', $.after)
    .orderBy('version')
    .limit(sql.lit(keysPerPage + 1));
});

export async function listProcesses(tx: Transaction, caller: Caller): Promise<WorkerProcess[]> {
  const [attendance, members] = await Promise.all([liveAttendance(tx), tx.all(selectMembers, { now: tx.now })]);
  const counts = await tx.all(countRunning, { holders: attendance.map(({ clientId }) => clientId) });
  const running = new Map(counts.map((row) => [`${row.holder} ${row.queue}`, row.running]));
  const keys = new Map(members.map((member) => [`${member.clientId} ${member.pool}`, member.keys]));

  return attendance
    .map((client) => ({
      ...client,
      queues: client.queues
        .filter((name) => canSee(caller, name))
        .map((name) => ({
          name,
          running: running.get(`${client.clientId} ${name}`) ?? 0,
          keys: keys.get(`${client.clientId} ${poolOf(name)}`),
        })),
    }))
    .filter(({ queues }) => queues.length > 0);
}

/** Leaves out the pools of sticky queues, which no user can name. */
export async function listPools(tx: Transaction, caller: Caller): Promise<string[]> {
  const pools = new Set((await tx.all(selectMembers, { now: tx.now })).map(({ pool }) => pool));
  return [...pools].filter((pool) => isName(pool) && canSee(caller, pool));
}

export async function ownedKeys(tx: Transaction, pool: string, worker: string, after: number): Promise<OwnedKeys> {
  const rows = await tx.all(selectKeys, { pool, worker, after, now: tx.now });
  const page = rows.slice(0, keysPerPage);
  return {
    keys: page.map(({ id }) => unscoped(id)),
    next: rows.length > keysPerPage ? page.at(-1)?.version : undefined,
  };
}

export async function stickyKeys(tx: Transaction, queue: string, clientId: number, after: number): Promise<OwnedKeys> {
  const { keys: lines, next } = await ownedKeys(tx, poolOf(queue), String(clientId), after);
  return { keys: lines.flatMap((line) => keyOf(line) ?? []), next };
}
