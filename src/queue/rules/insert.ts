import { sql } from 'kysely';
import { weightOfFiles } from '../../blobs/rules/files.js';
import type { InputColumns } from '../../db/dialect.js';
import type { Params, Row } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Caller } from '../../support/service.js';
import type { NewJob } from '../messages.js';
import type { JobState } from '../states.js';
import { bulk, type JobRow, turns } from '../tables.js';
import { topics } from '../topics.js';
import { lineOf } from './lines.js';
import { admit } from './transition.js';
import { inlineOf, outsideBytesOf, storeOutside } from './values.js';

/** A job on its way in. */
export interface Entry {
  /** The id that its caller is told, which may be another job's. */
  id: string;
  job: NewJob;
  queue: string;
  caller: Caller;
  /** The job with that id is stored already. */
  skipped: boolean;
  /** Set for a job that has a dedupe or debounce id. */
  alias?: string;
  /** A later job of the same call whose content replaces this one's. */
  latest?: NewJob;
  /** Set for a job that comes over a link. `inputBytes` is what its inputs' results add to its `outsideBytes`. */
  arrival?: { ticket: number; round: number; inputBytes: number; keyScope: string | undefined };
}

/** Where all the jobs of one insert come from. */
export type Provenance = Pick<JobRow, 'origin' | 'sender' | 'owed'>;

type NewRow = ReturnType<typeof toRow>;

const own = { id: 'id', data: 'text?' } as const;
const traits = {
  queue: 'text',
  owner: 'text',
  state: 'text',
  rank: 'integer',
  runAt: 'integer',
  startBy: 'integer?',
  outsideBytes: 'integer',
  settings: 'text?',
  turn: 'integer?',
  awaiting: 'integer?',
} as const;
const names = { line: 'text?', alias: 'text?' } as const;

const insertWith = <const Columns extends InputColumns>(varying: Columns, shared: string[]) =>
  bulk(varying, (db, input, $: Params<Row>) =>
    db
      .insertInto('jobs')
      .columns([...Object.keys(varying), ...shared] as (keyof JobRow)[])
      .expression(sql`select *, ${sql.join(shared.map((name) => $[name]))} from ${input}`),
  );

/** Jobs added together mostly share their traits, and passing those once saves a third of the insert. */
const insertsWith = (varying: InputColumns, shared: string[]) => ({
  varied: insertWith({ ...varying, ...names, ...traits }, shared),
  alike: insertWith(varying, [...shared, ...Object.keys(traits)]),
  alikeNamed: insertWith({ ...varying, ...names }, [...shared, ...Object.keys(traits)]),
});

const insertLocal = insertsWith(own, ['createdAt']);
const insertReceived = insertsWith({ ...own, ticket: 'integer', round: 'integer', token: 'integer' }, [
  'createdAt',
  'origin',
  'sender',
  'owed',
]);

export function insertJobs(tx: Transaction, entries: Entry[], provenance?: Provenance): void {
  const rows = entries.map((entry) => toRow(entry, tx.now));
  const [first] = rows;
  if (!first) return;

  const alike = rows.every((row) => areAlike(row, first));
  const named = rows.some(({ line, alias }) => (line ?? alias) !== null);
  const insert = (provenance ? insertReceived : insertLocal)[alike ? (named ? 'alikeNamed' : 'alike') : 'varied'];
  tx.run(insert, { ...first, ...provenance, createdAt: tx.now, rows });
  storePayloads(tx, entries);
  for (const [state, jobs] of Map.groupBy(rows, ({ state }) => state)) admit(tx, state, jobs);
  if (rows.some(({ startBy }) => startBy !== null)) tx.notify(topics.expiring);
}

export function storePayloads(tx: Transaction, entries: Entry[]): void {
  const large = entries.filter(({ job, latest = job }) => outsideBytesOf(latest) > 0);
  const values = large.map(({ id, job, latest = job }) => ({ ...latest, id }));
  storeOutside(tx, 'data', values);
}

export function toRow({ id, job: first, latest: job = first, queue, caller, alias, arrival }: Entry, now: number) {
  const runAt = job.runAt ?? now + (job.delayMs ?? 0);
  const line = lineOf(caller.name, first, arrival?.keyScope);
  const awaiting = first.after?.ids.length || null;
  return {
    id,
    data: inlineOf(job),
    queue,
    owner: caller.name,
    state: (line !== null || awaiting ? 'blocked' : runAt > now ? 'delayed' : 'waiting') as JobState,
    line,
    turn: line === null ? null : turns.later,
    alias: alias ?? null,
    awaiting,
    rank: 0 - (job.priority ?? 0),
    runAt,
    startBy: job.startBy ?? (job.startWithinMs === undefined ? null : now + job.startWithinMs),
    outsideBytes: outsideBytesOf(job) + weightOfFiles(job.files) + (arrival?.inputBytes ?? 0),
    ticket: arrival?.ticket ?? null,
    round: arrival?.round ?? null,
    // So that a retry shows as one at the next node too.
    token: arrival?.round ?? 0,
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
    a.startBy === b.startBy &&
    a.outsideBytes === b.outsideBytes &&
    a.settings === b.settings &&
    a.turn === b.turn &&
    a.awaiting === b.awaiting
  );
}
