import { type Generated, type Selectable, sql } from 'kysely';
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
  /**
   * While it runs: the client that has it, and which of that client's calls claimed it.
   * While it is forwarded: its peer's number negated, which is no client's id, and one of `phases`.
   */
  holder: number | null;
  claim: number | null;
  /** Set if its holder is `onDeadline`. With `endless`, missing the deadline is not counted as a loss. */
  deadline: number | null;
  endless: number | null;
  /** Its key, scoped to its owner. The open jobs of one line run one at a time. */
  line: string | null;
  /** One of `turns` while it is in its line. */
  turn: number | null;
  /** Its dedupe or debounce id, as in `jobAliases`. */
  alias: string | null;
  /** How many of its inputs have not ended. Null if it has none. */
  awaiting: number | null;
  /** 1 once it has been any job's input. */
  awaited: number | null;
  startBy: number | null;
  /** The client for which a waiting job of a sticky queue is kept. */
  route: Generated<number>;
  /** About how much the job has in `jobValues`, `jobFailures`, `jobLogs` and `blobRefs`. Batches are sized by it. */
  outsideBytes: number;
  /** The rest of these five are null unless it came over a link. This is the name of the token or link that sent it. */
  origin: string | null;
  /** The peer that sent it, and there its `seq` and its token. */
  sender: number | null;
  ticket: number | null;
  round: number | null;
  /** One of `phases` until its sender has acknowledged its outcome. */
  owed: number | null;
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

/** Jobs that started together, under a rate limit. */
export interface RateMark {
  /** The queue, and for a limit on each key also the line. */
  meter: string;
  /** The jobs that its meter has counted so far, these too. */
  total: number;
  count: number;
  /** No earlier than their start. */
  at: number;
  expiresAt: number;
  /** The claim that took them, until its client has said that they have started. */
  holder: number | null;
  claim: number | null;
}

export interface ScheduleRow {
  queue: string;
  name: string;
  owner: string;
  /** JSON text, each of them. `job` holds the options of its jobs. */
  timing: string;
  job: string;
  nextAt: number;
  lastJobId: string | null;
  json: string | null;
  bytes: Uint8Array | null;
}

/** A job that came over a link has its own copy of its inputs' results. */
export type Role = 'data' | 'result' | `input ${string}`;

export interface Tables extends PlacementTables {
  jobs: JobsTable;
  /** Kept apart so that a change of state doesn't rewrite them. */
  jobValues: { jobId: string; role: Role; json: string | null; bytes: Uint8Array | null };
  jobFailures: { jobId: string; number: number; attempt: number; at: number; error: string };
  /** A count is its row here plus its deltas. Writers only append deltas, so they share no row. */
  jobCounts: Count;
  jobCountDeltas: Count & { seq: Generated<number> };
  /** `special` is 1 if a claim must do more than take the next jobs. */
  queues: { name: string; settings: string; special: Generated<number> };
  /** Lines that someone must look at, as a JSON array. */
  lineNudges: { seq: Generated<number>; queue: string; lines: string };
  /** Lines whose first job a peer has, and whose next jobs may be ready to follow it there. */
  followNudges: { seq: Generated<number>; peer: number; queue: string; lines: string };
  /** What is left of a job that came over a link, so that it is not accepted twice. */
  jobReceipts: { jobId: string; owner: string; round: number; state: JobState; expiresAt: number };
  /** Its one row is the secret in the ids that are made from idempotency keys. */
  jobSalt: { salt: string };
  /** `text` is a JSON string. */
  jobLogs: { jobId: string; token: number; number: number; at: number; text: string };
  /** The latest job of each dedupe or debounce id. `expiresAt` is set when that job is deleted. */
  jobAliases: { alias: string; jobId: string; windowMs: number; expiresAt: number | null };
  /** What each job waits for. `pending` is 1 until the input's end has been counted. Kept until the job is done. */
  jobInputs: { jobId: string; position: number; inputId: string; pending: number };
  /** An ended job whose dependants someone must look at. */
  inputNudges: { seq: Generated<number>; inputId: string };
  rateMarks: RateMark;
  schedules: ScheduleRow;
  watchers: { id: number; queue: string; owner: string };
  /** What a watcher has yet to read. `ids` are joined by spaces. */
  jobEvents: { seq: Generated<number>; watcher: number; type: string; at: number; ids: string };
}

export const { statement, bulk } = statementsOn<Tables>();

/** After this many losses a job is a suspect, and runs alone in its process. */
export const lossesOfSuspect = 2;

/** The job whose turn has come sorts first, even if an earlier one is added or retried later. */
export const turns = { loading: -2, sent: -1, come: 0, later: 1 };

/** Where a forwarded job, or an outcome that is owed, stands. Those whose files must go first are in `loadingLanes`. */
export const phases = { plain: 0, cancelWanted: 1, cancelAsked: 2, loading: 3 };

/** The `startedAt` of a job that has been sent to a peer, and is not known to have started there. */
export const startedAway = 0;

/** The route of a job that any worker may take. */
export const unrouted = 0;

/** Spelled out in SQL, since a partial index serves only a query that repeats its condition. */
export const inState = (state: JobState) => sql<boolean>`state = ${sql.lit(state)}`;
export const isEnded = sql<boolean>`finished_at is not null`;
export const isSuspect = sql<boolean>`state = 'waiting' and losses >= ${sql.lit(lossesOfSuspect)}`;
export const isClaimable = sql<boolean>`state = 'waiting' and losses < ${sql.lit(lossesOfSuspect)}`;
export const isOnDeadline = sql<boolean>`state = 'running' and holder = ${sql.lit(onDeadline)}`;
export const isInLine = sql<boolean>`turn is not null`;
/** Once a job has been sent, the node that has it sees to its expiry. */
export const canExpire = sql<boolean>`start_by is not null and attempt = 0 and finished_at is null
  and (claim is null or claim >= ${sql.lit(phases.loading)})`;
export const isOwed = sql<boolean>`owed is not null`;
export const isUnconfirmed = sql<boolean>`holder is not null`;
export const isRetrying = sql<boolean>`state = 'delayed' and token > 0`;
