import { type Generated, type Selectable, sql } from 'kysely';
import type { Migration } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';
import type { PlacementTables } from '../placement/tables.js';
import { onDeadline } from './hold.js';
import type { JobState } from './states.js';

export interface JobsTable {
  seq: Generated<number>;
  id: string;
  queue: string;
  owner: string;
  state: JobState;
  /** The priority negated, so that the whole ready order ascends. */
  rank: number;
  runAt: number;
  createdAt: number;
  startedAt: number | null;
  finishedAt: number | null;
  attempt: Generated<number>;
  /** The fencing token. Every claim raises it, and nothing lowers it. */
  token: Generated<number>;
  /** Rows ever added to `jobFailures`. */
  failures: Generated<number>;
  /** How often its holder vanished. */
  losses: Generated<number>;
  /** The client that runs it, and which of that client's calls claimed it. Null unless it is running. */
  holder: number | null;
  claim: number | null;
  /** Set if its holder is `onDeadline`. With `endless`, missing the deadline is not counted as a loss. */
  deadline: number | null;
  endless: number | null;
  /** Its key, scoped to its owner. The open jobs of one line run one at a time. */
  line: string | null;
  /** One of `turns` while it is in its line. */
  turn: number | null;
  /** The client for which a waiting job of a sticky queue is kept. */
  route: Generated<number>;
  /** About how much the job has in `jobValues` and `jobFailures`. Batches are sized by it. */
  outsideBytes: number;
  /** JSON text, each of them. A payload or result that is large or binary is in `jobValues` instead. */
  settings: string | null;
  progress: string | null;
  result: string | null;
  data: string | null;
}

export type JobRow = Selectable<JobsTable>;

export interface Count {
  queue: string;
  state: JobState;
  count: number;
  /** How often a job has entered the state. It only rises. */
  entered: number;
}

export interface Tables extends PlacementTables {
  jobs: JobsTable;
  /** Kept apart so that a change of state doesn't rewrite them. */
  jobValues: { jobId: string; role: 'data' | 'result'; json: string | null; bytes: Uint8Array | null };
  jobFailures: { jobId: string; number: number; attempt: number; at: number; error: string };
  /** A count is its row here plus its deltas. Writers only append deltas, so they share no row. */
  jobCounts: Count;
  jobCountDeltas: Count & { seq: Generated<number> };
  /** `special` is 1 if a claim must do more than take the next jobs. */
  queues: { name: string; settings: string; special: Generated<number> };
  /** A line that someone must look at. */
  lineNudges: { seq: Generated<number>; queue: string; line: string };
}

export const { statement, bulk } = statementsOn<Tables>();

/** After this many losses a job is a suspect, and runs alone in its process. */
export const lossesOfSuspect = 2;

/** The job whose turn has come sorts first, even if an earlier one is added or retried later. */
export const turns = { come: 0, later: 1 };

/** The route of a job that any worker may take. */
export const unrouted = 0;

/** Spelled out in SQL, since a partial index serves only a query that repeats its condition. */
export const inState = (state: JobState) => sql<boolean>`state = ${sql.lit(state)}`;
export const isEnded = sql<boolean>`finished_at is not null`;
export const isSuspect = sql<boolean>`state = 'waiting' and losses >= ${sql.lit(lossesOfSuspect)}`;
export const isClaimable = sql<boolean>`state = 'waiting' and losses < ${sql.lit(lossesOfSuspect)}`;
export const isOnDeadline = sql<boolean>`state = 'running' and holder = ${sql.lit(onDeadline)}`;
export const isInLine = sql<boolean>`turn is not null`;
export const isRetrying = sql<boolean>`state = 'delayed' and token > 0`;

const readyOrder = ['queue', 'route', 'rank', 'runAt', 'seq'];

export const migrations: Migration[] = [
  {
    name: 'queue-1',
    breaking: true,
    steps: ({ builder: { schema }, types, tuneForChurn, tuneForLargeValues }) => [
      schema
        .createTable('jobs')
        .addColumn('seq', types.sequence)
        .addColumn('id', types.idKey)
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('owner', types.text, (column) => column.notNull())
        .addColumn('state', types.text, (column) => column.notNull())
        .addColumn('rank', 'integer', (column) => column.notNull())
        .addColumn('runAt', types.integer, (column) => column.notNull())
        .addColumn('createdAt', types.integer, (column) => column.notNull())
        .addColumn('startedAt', types.integer)
        .addColumn('finishedAt', types.integer)
        .addColumn('attempt', 'integer', (column) => column.notNull().defaultTo(0))
        .addColumn('token', 'integer', (column) => column.notNull().defaultTo(0))
        .addColumn('failures', 'integer', (column) => column.notNull().defaultTo(0))
        .addColumn('losses', 'integer', (column) => column.notNull().defaultTo(0))
        .addColumn('holder', types.integer)
        .addColumn('claim', types.integer)
        .addColumn('deadline', types.integer)
        .addColumn('endless', 'integer')
        .addColumn('line', types.text)
        .addColumn('turn', 'integer')
        .addColumn('route', types.integer, (column) => column.notNull().defaultTo(unrouted))
        .addColumn('outsideBytes', types.integer, (column) => column.notNull())
        .addColumn('settings', types.text)
        .addColumn('progress', types.text)
        .addColumn('result', types.text)
        .addColumn('data', types.text),

      // A plain job is in just one of these at any time.
      schema.createIndex('jobsReady').on('jobs').columns(readyOrder).where(inState('waiting')),
      schema.createIndex('jobsDelayed').on('jobs').columns(['runAt', 'seq', 'queue']).where(inState('delayed')),
      schema.createIndex('jobsRunning').on('jobs').columns(['holder', 'deadline']).where(inState('running')),
      schema.createIndex('jobsEnded').on('jobs').columns(['queue', 'state', 'finishedAt', 'seq']).where(isEnded),
      schema.createIndex('jobsSuspect').on('jobs').columns(readyOrder).where(isSuspect),
      schema.createIndex('jobsBlocked').on('jobs').columns(['queue', 'runAt', 'seq']).where(inState('blocked')),
      schema.createIndex('jobsInLine').on('jobs').columns(['queue', 'line', 'turn', 'seq']).where(isInLine),
      schema.createIndex('jobsRetrying').on('jobs').column('queue').where(isRetrying),

      schema
        .createTable('jobValues')
        .addColumn('jobId', types.id, (column) => column.notNull())
        .addColumn('role', types.text, (column) => column.notNull())
        .addColumn('json', types.text)
        .addColumn('bytes', types.bytes)
        .addPrimaryKeyConstraint('jobValuesKey', ['jobId', 'role']),

      schema
        .createTable('jobFailures')
        .addColumn('jobId', types.id, (column) => column.notNull())
        .addColumn('number', 'integer', (column) => column.notNull())
        .addColumn('attempt', 'integer', (column) => column.notNull())
        .addColumn('at', types.integer, (column) => column.notNull())
        .addColumn('error', types.text, (column) => column.notNull())
        .addPrimaryKeyConstraint('jobFailuresKey', ['jobId', 'number']),

      schema
        .createTable('jobCounts')
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('state', types.text, (column) => column.notNull())
        .addColumn('count', types.integer, (column) => column.notNull())
        .addColumn('entered', types.integer, (column) => column.notNull())
        .addPrimaryKeyConstraint('jobCountsKey', ['queue', 'state']),

      schema
        .createTable('jobCountDeltas')
        .addColumn('seq', types.sequenceKey)
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('state', types.text, (column) => column.notNull())
        .addColumn('count', types.integer, (column) => column.notNull())
        .addColumn('entered', types.integer, (column) => column.notNull()),

      schema
        .createTable('queues')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('settings', types.text, (column) => column.notNull())
        .addColumn('special', 'integer', (column) => column.notNull().defaultTo(0)),

      schema
        .createTable('lineNudges')
        .addColumn('seq', types.sequenceKey)
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('line', types.text, (column) => column.notNull()),
      schema.createIndex('lineNudgesOfQueue').on('lineNudges').columns(['queue', 'seq']),

      ...['jobs', 'jobValues', 'jobCountDeltas', 'lineNudges'].flatMap(tuneForChurn),
      ...tuneForLargeValues('jobValues', ['json', 'bytes']),
    ],
  },
];
