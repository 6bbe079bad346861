import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { InputColumns } from '../../db/dialect.js';
import type { Params, Row } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { hasCode, WaybillError } from '../../support/errors.js';
import { groupBy } from '../../support/groups.js';
import { scoped } from '../../support/scope.js';
import { keyedId } from '../keyed-id.js';
import type { AddRequest, NewJob } from '../messages.js';
import type { JobState } from '../states.js';
import { bulk, type JobRow, statement, turns } from '../tables.js';
import { admit } from './transition.js';
import { inlineOf, outsideBytesOf, storeOutside } from './values.js';

export type Addition = AddRequest & { owner: string };

type NewRow = ReturnType<typeof toRow>;

const own = { id: 'id', data: 'text?' } as const;
const ties = { line: 'text?', turn: 'integer?' } as const;
const traits = {
  queue: 'text',
  owner: 'text',
  state: 'text',
  rank: 'integer',
  runAt: 'integer',
  outsideBytes: 'integer',
  settings: 'text?',
} as const;

const insertWith = <const Columns extends InputColumns>(varying: Columns, shared: string[]) =>
  bulk(varying, (db, input, $: Params<Row>) =>
    db
      .insertInto('jobs')
      .columns([...Object.keys(varying), ...shared] as (keyof JobRow)[])
      .expression(sql`select *, ${sql.join(shared.map((name) => $[name]))} from ${input}`),
  );

const insertVaried = insertWith({ ...own, ...ties, ...traits }, ['createdAt']);
/** Jobs added together mostly share their traits, and passing those once saves a third of the insert. */
const insertAlike = insertWith(own, ['createdAt', ...Object.keys(traits)]);
const insertAlikeTied = insertWith({ ...own, ...ties }, ['createdAt', ...Object.keys(traits)]);

const selectStored = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('jobs').select(['id', 'queue', 'owner']).where(dialect.among('id', $.ids)),
);

/**
 * Stores jobs, skipping any whose id is stored already, so that an add can be repeated. Gives the ids
 * of those that have an idempotency key.
 */
export async function add(db: Database, addition: Addition): Promise<string[]> {
  const keyedIds: string[] = [];
  const jobs = addition.jobs.map((job) => {
    if (job.idempotencyKey === undefined) return job;
    const id = keyedId(addition.owner, addition.queue, job.idempotencyKey);
    keyedIds.push(id);
    return { ...job, id };
  });

  // Without a key repeats are rare, so ids are looked up only once one has clashed.
  for (let rule = keyedIds.length > 0 ? addUnstoredJobs : addJobs, clashes = 0; ; rule = addUnstoredJobs) {
    try {
      await db.writeMerged(rule, { ...addition, jobs });
      return keyedIds;
    } catch (error) {
      if (!hasCode(error, 'ALREADY_EXISTS') || ++clashes > 3) throw error;
    }
  }
}

/** Stores jobs in the order given. */
export async function addJobs(tx: Transaction, additions: Addition[]): Promise<undefined> {
  const rows: NewRow[] = [];
  for (const addition of additions) for (const job of addition.jobs) rows.push(toRow(job, addition, tx.now));
  const [first] = rows;
  if (!first) return;

  const alike = rows.every((row) => areAlike(row, first));
  const tied = rows.some(({ line }) => line !== null);
  tx.run(alike ? (tied ? insertAlikeTied : insertAlike) : insertVaried, { ...first, createdAt: tx.now, rows });
  for (const { jobs } of additions) storeOutside(tx, 'data', jobs);
  for (const [state, jobs] of groupBy(rows, ({ state }) => state)) admit(tx, state, jobs);
}

async function addUnstoredJobs(tx: Transaction, additions: Addition[]): Promise<undefined> {
  const ids = additions.flatMap(({ jobs }) => jobs.map(({ id }) => id));
  const stored = new Map((await tx.all(selectStored, { ids })).map(({ id, ...place }) => [id, place]));

  const isNew = ({ queue, owner }: Addition, { id }: NewJob) => {
    const place = stored.get(id);
    // That is no repeat, and skipping it would acknowledge a job that was never stored.
    if (place && (place.queue !== queue || place.owner !== owner)) {
      throw new WaybillError('INVALID_ARGUMENT', `The id ${id} belongs to another job. Mint a new one for each job.`);
    }
    stored.set(id, { queue, owner });
    return !place;
  };
  const rest = additions.map((addition) => ({
    ...addition,
    jobs: addition.jobs.filter((job) => isNew(addition, job)),
  }));
  return addJobs(tx, rest);
}

function toRow(job: NewJob, { queue, owner }: Addition, now: number) {
  const runAt = job.runAt ?? now + (job.delayMs ?? 0);
  return {
    id: job.id,
    data: inlineOf(job),
    queue,
    owner,
    state: (job.key !== undefined ? 'blocked' : runAt > now ? 'delayed' : 'waiting') as JobState,
    line: job.key === undefined ? null : scoped(owner, job.key),
    turn: job.key === undefined ? null : turns.later,
    rank: 0 - (job.priority ?? 0),
    runAt,
    outsideBytes: outsideBytesOf(job),
    settings: job.settings ? JSON.stringify(job.settings) : null,
  };
}

function areAlike(a: NewRow, b: NewRow): boolean {
  return (
    a.queue === b.queue &&
    a.owner === b.owner &&
    a.state === b.state &&
    a.rank === b.rank &&
    a.runAt === b.runAt &&
    a.outsideBytes === b.outsideBytes &&
    a.settings === b.settings
  );
}
