import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Kysely, sql } from 'kysely';
import type { Database } from '../../db/database.js';
import { integerRow } from '../../db/row-value.js';
import { type Params, rowLimit, Slot } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { columnsOf, forEachState, jobsInState, orderOf } from '../../queue/rules/by-state.js';
import { countJobs } from '../../queue/rules/counts.js';
import { hasEnded, type JobState } from '../../queue/states.js';
import type { SearchJobsRequest, SearchJobsResponse } from '../messages.js';
import { type MonitorTables, statement } from '../tables.js';
import { briefsOf, latestErrorOf, payloadOf } from './briefs.js';

// An index of payloads would slow every add. So a search reads its state's jobs in order, a slice at a
// time, and other work gets the database in between.

const callMs = 60;
const sliceMs = 5;
const sliceRows = { least: 500, most: 4000 };

interface Slice {
  queue: string;
  after: number[];
  rows: number;
}

type Patterns = ReturnType<typeof patternsOf>;

function inOrder<Query extends { orderBy(column: never, direction: 'asc' | 'desc'): Query }>(
  query: Query,
  state: JobState,
): Query {
  const direction = hasEnded(state) ? 'desc' : 'asc';
  return orderOf[state].reduce((ordered, column) => ordered.orderBy(column as never, direction), query);
}

function jobsAfter(db: Kysely<MonitorTables>, $: Params<Slice>, state: JobState) {
  const [beyond, edge] = hasEnded(state) ? ['<', Number.MAX_SAFE_INTEGER] : ['>', Number.MIN_SAFE_INTEGER];
  const after = orderOf[state].map((_, index) => new Slot((params) => (params.after as number[])[index] ?? edge));
  const jobs = jobsInState(db, $.queue, state)
    .select(orderOf[state])
    .where(sql<boolean>`(${columnsOf(state)}) ${sql.raw(beyond)} ${integerRow(after)}`);
  return inOrder(jobs.clearOrderBy(), state);
}

const selectPage = forEachState((state) =>
  statement((db, $: Params<Slice>) => jobsAfter(db, $, state).select('id').limit(rowLimit($.rows))),
);

const selectSliceEnd = forEachState((state) =>
  statement((db, $: Params<Slice>) =>
    jobsAfter(db, $, state)
      .limit(sql.lit(1))
      .offset(sql<number>`${rowLimit($.rows)} - 1`),
  ),
);

const selectMatches = forEachState((state) =>
  statement((db, $: Params<Slice & Patterns & { take: number }>) => {
    const slice = jobsAfter(db, $, state).select(['id', 'owner', 'line', 'failures', 'data']).limit(rowLimit($.rows));
    const matches = db
      .selectFrom(slice.as('jobs'))
      .select(['id', ...orderOf[state]])
      .where(sql<boolean>`lower(${payloadOf(db)}) like ${$.inJson} escape '!'
        or lower(${latestErrorOf(db)}) like ${$.inString} escape '!'
        or lower(substr(line, length(owner) + 2)) like ${$.inText} escape '!'
        or cast(id as text) like ${$.inId} escape '!'`);
    return inOrder(matches, state).limit(rowLimit($.take));
  }),
);

export async function searchJobs(db: Database, request: SearchJobsRequest): Promise<SearchJobsResponse> {
  const { queue, text, take } = request;
  const state = request.state as JobState;
  // Delayed jobs of all queues share an index, which a queue with none would read to its end.
  if ((await db.read((tx) => countJobs(tx, queue)))[state] === 0) {
    return { jobs: [], next: [], searched: 0 };
  }

  const found: SearchJobsResponse = { jobs: [], next: request.after, searched: 0 };
  const deadline = performance.now() + callMs;
  for (let rows = text ? sliceRows.least : take; ; await nextTurn()) {
    const startedAt = performance.now();
    const slice = { queue, after: found.next, rows };
    const { jobs, next } = await db.read((tx) => searchSlice(tx, state, slice, text, take - found.jobs.length));
    Object.assign(found, { jobs: [...found.jobs, ...jobs], next, searched: found.searched + rows });
    if (next.length === 0 || found.jobs.length === take || performance.now() > deadline) return found;
    const quick = performance.now() - startedAt < sliceMs;
    rows = quick ? Math.min(sliceRows.most, rows * 2) : Math.max(sliceRows.least, rows >> 1);
  }
}

async function searchSlice(tx: Transaction, state: JobState, slice: Slice, text: string, take: number) {
  const matches = await (text
    ? tx.all(selectMatches[state], { ...slice, ...patternsOf(text), take })
    : tx.all(selectPage[state], slice));
  const last = matches[take - 1] ?? (text ? await tx.first(selectSliceEnd[state], slice) : undefined);
  return {
    jobs: await briefsOf(
      tx,
      matches.map(({ id }) => id),
    ),
    next: last ? orderOf[state].map((column) => last[column] as number) : [],
  };
}

/** Both databases fold the case of A to Z alone. JSON is shown with a space after each name, but stored without. */
function patternsOf(text: string) {
  const like = (part: string) =>
    `%${part.replace(/[A-Z]/g, (letter) => letter.toLowerCase()).replace(/[!%_]/g, '!$&')}%`;
  return {
    inText: like(text),
    // A short number would be in many ids by chance.
    inId: text.length >= 8 ? like(text) : '',
    inJson: like(text.replaceAll('": ', '":')),
    inString: like(JSON.stringify(text).slice(1, -1)),
  };
}
