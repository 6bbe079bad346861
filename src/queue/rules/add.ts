import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { hasCode, WaybillError } from '../../support/errors.js';
import { concat } from '../../support/groups.js';
import type { Caller } from '../../support/service.js';
import { keyedId } from '../keyed-id.js';
import type { AddRequest, AddResponse } from '../messages.js';
import { statement } from '../tables.js';
import { resolveAliases } from './aliases.js';
import { storeFiles } from './files.js';
import { checkInputs, linkInputs } from './inputs.js';
import { type Entry, insertJobs } from './insert.js';

/** One call's jobs, which are stored whole or not at all. */
export interface Addition {
  caller: Caller;
  parts: AddRequest[];
}

const selectStored = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('jobs').select(['id', 'queue', 'owner']).where(dialect.among('id', $.ids)),
);

const selectSalt = statement((db) => db.selectFrom('jobSalt').select('salt'));

/** Stores jobs, skipping any whose id is stored already, so that an add can be repeated. */
export async function add(db: Database, addition: Addition): Promise<AddResponse> {
  const keyed = addition.parts.some(({ jobs }) => jobs.some(({ idempotencyKey }) => idempotencyKey !== undefined));
  // Without a key repeats are rare, so ids are looked up only once one has clashed.
  for (let rule = keyed ? addUnstoredJobs : addJobs, clashes = 0; ; rule = addUnstoredJobs) {
    try {
      return await db.writeMerged(rule, addition);
    } catch (error) {
      if (!hasCode(error, 'ALREADY_EXISTS') || ++clashes > 3) throw error;
    }
  }
}

/** Stores jobs in the order given. */
export async function addJobs(tx: Transaction, additions: Addition[]): Promise<AddResponse[]> {
  const entries = additions.map((addition) => toEntries(addition));
  await store(tx, concat(entries));
  return entries.map(toResponse);
}

async function addUnstoredJobs(tx: Transaction, additions: Addition[]): Promise<AddResponse[]> {
  const salt = (await tx.first(selectSalt, {}))?.salt;
  const entries = additions.map((addition) => toEntries(addition, salt));
  const all = concat(entries);
  const rows = await tx.all(selectStored, { ids: all.map(({ id }) => id) });
  const stored = new Map(rows.map(({ id, ...place }) => [id, place]));

  for (const entry of all) {
    const { id, queue, caller } = entry;
    const place = stored.get(id);
    // That is no repeat, and skipping it would acknowledge a job that was never stored.
    if (place && (place.queue !== queue || place.owner !== caller.name)) {
      throw new WaybillError('INVALID_ARGUMENT', `The id ${id} belongs to another job. Mint a new one for each job.`);
    }
    stored.set(id, { queue, owner: caller.name });
    entry.skipped = place !== undefined;
  }
  await store(tx, all);
  return entries.map(toResponse);
}

async function store(tx: Transaction, entries: Entry[]): Promise<void> {
  const aliased = entries.filter(({ job, skipped }) => !skipped && (job.dedupe ?? job.debounce) !== undefined);
  if (aliased.length > 0) await resolveAliases(tx, aliased);
  const fresh = entries.filter(({ skipped }) => !skipped);

  const dependants = fresh.some(({ job }) => job.after) && (await checkInputs(tx, entries));
  insertJobs(tx, fresh);
  if (dependants) await linkInputs(tx, dependants);
  await storeFiles(tx, fresh);
}

function toEntries({ caller, parts }: Addition, salt = ''): Entry[] {
  const entries: Entry[] = [];
  for (const { queue, jobs } of parts) {
    for (const job of jobs) {
      const id = job.idempotencyKey === undefined ? job.id : keyedId(salt, caller.name, queue, job.idempotencyKey);
      entries.push({ id, job, queue, caller, skipped: false });
    }
  }
  return entries;
}

function toResponse(entries: Entry[]): AddResponse {
  return { ids: entries.some(({ id, job }) => id !== job.id) ? entries.map(({ id }) => id) : [] };
}
