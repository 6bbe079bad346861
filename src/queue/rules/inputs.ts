import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { batchLimits, firstBatch } from '../../support/limits.js';
import type { Payload } from '../../support/payload.js';
import { isKnownTo } from '../../support/service.js';
import type { ReadInputsRequest } from '../messages.js';
import { bulk, statement, type Tables } from '../tables.js';
import { readCarriedInputs } from './carried-inputs.js';
import { passOn } from './dependants.js';
import type { Entry } from './insert.js';
import { loadOutside } from './values.js';

// The jobs in a job's `after` are its inputs, and it is their dependant.

type OfJobs = Params<{ ids: string[] }>;

interface Dependant {
  id: string;
  after: string[];
}

const lockOwners = statement((db, $: OfJobs, dialect) =>
  db.selectFrom('jobs').select(['id', 'owner']).where(dialect.among('id', $.ids)).modifyEnd(dialect.lock),
);

/** This also locks them, so whoever ends one later sees both the mark and the links. */
const markAwaited = statement((db, $: OfJobs, dialect) =>
  db.updateTable('jobs').set({ awaited: 1 }).where(dialect.among('id', $.ids)),
);

const insertLinks = bulk({ jobId: 'id', position: 'integer', inputId: 'id' }, (db, input) =>
  db
    .insertInto('jobInputs')
    .columns(['jobId', 'position', 'inputId', 'pending'])
    .expression(sql`select *, 1 from ${input}`),
);

const resetLinks = statement((db, $: OfJobs, dialect) =>
  db.updateTable('jobInputs').set({ pending: 1 }).where(dialect.among('jobId', $.ids)).returning('inputId'),
);

const deleteLinks = statement((db, $: OfJobs, dialect) =>
  db.deleteFrom('jobInputs').where(dialect.among('jobId', $.ids)),
);

/** True of a job that is done, and whose result a dependant has yet to use. */
export const isNeeded = (db: Kysely<Tables>) =>
  sql<boolean>`(awaited is not null and jobs.state = 'done' and ${db
    .selectFrom('jobInputs')
    .select('pending')
    .where(sql<boolean>`input_id = jobs.id`)
    .limit(sql.lit(1))} is not null)`;

const selectNeeded = statement((db, $: OfJobs, dialect) =>
  db.selectFrom('jobs').select('id').where(dialect.among('id', $.ids)).where(isNeeded(db)),
);

const selectResults = statement((db, $: Params<ReadInputsRequest>) => {
  const ofInput = db.selectFrom('jobs').where(sql<boolean>`id = input_id`);
  return db
    .selectFrom('jobInputs')
    .select(['inputId as id', ofInput.select('result').as('result'), ofInput.select('outsideBytes').as('outsideBytes')])
    .where('jobId', '=', $.id)
    .where(db.selectFrom('jobs').select('queue').where('id', '=', $.id), '=', $.queue)
    .where('position', '>=', $.from)
    .orderBy('position')
    .limit(sql.lit(batchLimits.items + 1));
});

/**
 * Gives the new jobs that have inputs. An input is stored already or comes earlier in `entries`, so
 * there can be no cycle.
 */
export async function checkInputs(tx: Transaction, entries: Entry[]): Promise<Dependant[]> {
  const named = new Set(entries.flatMap(({ job }) => job.after?.ids ?? []));
  const standIns = entries.filter(({ job, skipped }) => skipped && named.has(job.id)).map(({ id }) => id);
  const stored = await tx.all(lockOwners, { ids: [...named, ...standIns] });
  const owners = new Map(stored.map(({ id, owner }) => [id, owner]));
  const storedAs = new Map<string, string>();

  const dependants: Dependant[] = [];
  for (const { id, job, caller, skipped } of entries) {
    const inputOf = (given: string) => {
      const input = storedAs.get(given) ?? given;
      const owner = owners.get(input);
      if (owner !== undefined && isKnownTo(caller, { owner })) return input;
      throw input === given ? unknownInputError(given) : prunedInputError(input);
    };
    if (!skipped && job.after) dependants.push({ id, after: job.after.ids.map(inputOf) });
    if (!skipped) owners.set(id, caller.name);
    if (id !== job.id) storedAs.set(job.id, id);
  }
  return dependants;
}

export async function linkInputs(tx: Transaction, dependants: Dependant[]): Promise<void> {
  const rows = dependants.flatMap(({ id, after }) =>
    after.map((inputId, position) => ({ jobId: id, position, inputId })),
  );
  tx.run(insertLinks, { rows });
  await awaitInputs(tx, rows);
}

/** For jobs that are retried, whose inputs may have been retried too. */
export async function relinkInputs(tx: Transaction, ids: string[]): Promise<void> {
  if (ids.length > 0) await awaitInputs(tx, await tx.all(resetLinks, { ids }));
}

export function unlinkInputs(tx: Transaction, ids: string[]): void {
  if (ids.length > 0) tx.run(deleteLinks, { ids });
}

/** Those of `ids` that `isNeeded`. */
export async function neededAmong(tx: Transaction, ids: string[]): Promise<Set<string>> {
  return new Set(ids.length > 0 ? (await tx.all(selectNeeded, { ids })).map(({ id }) => id) : []);
}

export async function readInputs(
  tx: Transaction,
  request: ReadInputsRequest,
): Promise<{ results: Payload[]; more: boolean }> {
  const found = await tx.all(selectResults, request);
  if (found.length === 0) return readCarriedInputs(tx, request);
  const rows = firstBatch(found, ({ outsideBytes }) => outsideBytes ?? 0);
  const large = rows.filter(({ result, outsideBytes }) => result === null && outsideBytes).map(({ id }) => id);
  const outside = await loadOutside(tx, 'result', large);
  const results = rows.map(({ id, result }) => (result === null ? (outside.get(id) ?? {}) : { json: result }));
  return { results, more: found.length > rows.length };
}

async function awaitInputs(tx: Transaction, links: { inputId: string }[]): Promise<void> {
  const ids = [...new Set(links.map(({ inputId }) => inputId))];
  tx.run(markAwaited, { ids });
  await passOn(tx, ids);
}

function unknownInputError(id: string): WaybillError {
  return new WaybillError(
    'NOT_FOUND',
    `There is no job ${id} to wait for. Check the id; it may also have been pruned or purged. ` +
      'addFlow() adds jobs together with those that they wait for.',
  );
}

function prunedInputError(id: string): WaybillError {
  return new WaybillError(
    'NOT_FOUND',
    `An input's dedupe id stands for the job ${id}, whose result has been pruned. Call releaseDedupe() to run it again.`,
  );
}
