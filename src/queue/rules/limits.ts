import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { partition } from '../../support/groups.js';
import { scoped } from '../../support/scope.js';
import { onDeadline } from '../hold.js';
import type { ExchangeRequest, RateLimit } from '../messages.js';
import { bulk, isUnconfirmed, type RateMark, statement } from '../tables.js';
import { countJobs } from './counts.js';
import { defer } from './moves.js';
import type { ReadyJob } from './ready.js';
import type { Settings } from './settings.js';
import { transition } from './transition.js';

// A handler starts a little after its claim, so a rate limit that counted claims could be overshot.
// Instead a claim's mark lies in the future until its client says that the jobs have started.

/** A client that has not started a job within this long gives it back. */
const startGraceMs = 2000;

/** What a rate limit has left. */
interface Reading {
  meter: string;
  total: number;
  room: number;
  /** When it next gains room. */
  easesAt: number;
  /** Marks below this total have left the window. */
  firstTotal: number;
}

const selectReadings = bulk({ meter: 'text' }, (db, input, $: Params<{ since: number }>) => {
  const marks = db.selectFrom('rateMarks').where(sql<boolean>`meter = input.meter`).limit(sql.lit(1));
  const first = marks.where('at', '>=', $.since).orderBy('total');
  return db
    .selectFrom(input)
    .select([
      'meter',
      marks.select('total').orderBy('total', 'desc').as('total'),
      first.select(sql<number>`total - count`.as('before')).as('before'),
      first.select('at').as('at'),
    ]);
});

const insertMarks = bulk(
  { meter: 'text', total: 'integer', count: 'integer' },
  (db, input, $: Params<Pick<RateMark, 'at' | 'expiresAt' | 'holder' | 'claim'>>) =>
    db
      .insertInto('rateMarks')
      .columns(['meter', 'total', 'count', 'at', 'expiresAt', 'holder', 'claim'])
      .expression(sql`select *, ${$.at}, ${$.expiresAt}, ${$.holder}, ${$.claim} from ${input}`),
);

const deleteOldMarks = statement((db, $: Params<Reading>) =>
  db.deleteFrom('rateMarks').where('meter', '=', $.meter).where('total', '<=', $.firstTotal),
);

const confirmMarks = statement((db, $: Params<{ clientId: number; started: number[]; now: number }>, dialect) =>
  db
    .updateTable('rateMarks')
    .set({ at: $.now, expiresAt: sql`expires_at - at + ${$.now}`, holder: null, claim: null })
    .where(isUnconfirmed)
    .where('holder', '=', $.clientId)
    .where(dialect.among('claim', $.started)),
);

export function confirmStarts(tx: Transaction, { clientId, started }: ExchangeRequest): void {
  if (started.length > 0) tx.run(confirmMarks, { clientId, started, now: tx.now });
}

export function startLimitMs({ gatherMs = 0 }: ExchangeRequest): number {
  return startGraceMs + gatherMs;
}

/** One claim's view of a queue's limits. Its transaction must hold the queue's lock. */
export class Allowance {
  /** How many jobs may start. */
  room = Infinity;
  /** How many of those may be claimed ahead of free slots. */
  spare = 0;
  /** With no room, how long until there may be some, unless a job ends first. */
  waitMs = Infinity;
  readonly #tx: Transaction;
  readonly #request: ExchangeRequest;
  readonly #settings: Settings;
  #queueReading: Reading | undefined;
  #keyReadings = new Map<string, Reading>();

  private constructor(tx: Transaction, request: ExchangeRequest, settings: Settings) {
    this.#tx = tx;
    this.#request = request;
    this.#settings = settings;
  }

  static async read(tx: Transaction, request: ExchangeRequest, settings: Settings): Promise<Allowance> {
    const allowance = new Allowance(tx, request, settings);
    const { globalConcurrency, rateLimit, keyRateLimit } = settings;
    const [counts, readings] = await Promise.all([
      globalConcurrency === undefined ? undefined : countJobs(tx, request.queue),
      rateLimit ? readMeters(tx, rateLimit, [request.queue]) : [],
    ]);
    const [reading] = readings;
    allowance.#queueReading = reading;
    allowance.room = Math.min((globalConcurrency ?? Infinity) - (counts?.running ?? 0), reading?.room ?? Infinity);
    if (rateLimit && (globalConcurrency ?? keyRateLimit) === undefined)
      allowance.spare = spareOf(rateLimit, allowance.room);
    if (reading && reading.room <= 0) allowance.waitMs = reading.easesAt - tx.now;
    return allowance;
  }

  /** Gives the jobs whose key has room, and delays the others until it has. */
  async admit(ready: ReadyJob[]): Promise<ReadyJob[]> {
    const { keyRateLimit } = this.#settings;
    if (!keyRateLimit) return ready;
    const { queue } = this.#request;
    const meters = ready.filter(({ line }) => line !== null).map((job) => this.#meterOf(job));
    this.#keyReadings = new Map((await readMeters(this.#tx, keyRateLimit, meters)).map((each) => [each.meter, each]));

    const readingOf = (job: ReadyJob) => this.#keyReadings.get(this.#meterOf(job));
    const [admitted, held] = partition(ready, (job) => (readingOf(job)?.room ?? 1) > 0);
    const deferred = held.map((job) => ({
      ...job,
      queue,
      state: 'waiting' as const,
      runAt: readingOf(job)?.easesAt ?? 0,
    }));
    transition(this.#tx, defer, deferred, {});
    return admitted;
  }

  /** Counts jobs that have been claimed. True if their client should say when they have started. */
  spend(jobs: ReadyJob[]): boolean {
    const { rateLimit, keyRateLimit } = this.#settings;
    if (jobs.length === 0) return false;
    if (this.#queueReading && rateLimit) {
      this.#tx.run(deleteOldMarks, this.#queueReading);
      this.#mark(rateLimit, [this.#queueReading], jobs.length);
    }
    if (keyRateLimit)
      this.#mark(
        keyRateLimit,
        jobs.flatMap((job) => this.#keyReadings.get(this.#meterOf(job)) ?? []),
        1,
      );
    return Boolean(rateLimit || keyRateLimit) && this.#request.clientId !== onDeadline;
  }

  #mark({ perMs }: RateLimit, readings: Reading[], count: number): void {
    const { clientId, claim } = this.#request;
    const confirms = clientId !== onDeadline;
    const at = this.#tx.now + (confirms ? startLimitMs(this.#request) : 0);
    const rows = readings.map(({ meter, total }) => ({ meter, total: total + count, count }));
    this.#tx.run(insertMarks, { rows, at, expiresAt: at + perMs, holder: confirms ? clientId : null, claim });
  }

  #meterOf({ line }: ReadyJob): string {
    return scoped(this.#request.queue, line ?? '');
  }
}

/**
 * A job that is claimed ahead and goes back has still been counted. Only a limit of a job a millisecond makes that up
 * within a second, and a slower one would gain nothing. Half of it is left for other workers.
 */
function spareOf({ max, perMs }: RateLimit, room: number): number {
  return max < perMs ? 0 : Math.max(0, room - Math.ceil(max / 2));
}

async function readMeters(tx: Transaction, { max, perMs }: RateLimit, meters: string[]): Promise<Reading[]> {
  const rows = await tx.all(selectReadings, { rows: meters.map((meter) => ({ meter })), since: tx.now - perMs });
  return rows.map(({ meter, total: last, before, at }) => {
    const total = last ?? 0;
    const firstTotal = before ?? total;
    // Times are whole milliseconds, so a mark is counted for one more. A mark still ahead may be moved to now.
    return {
      meter,
      total,
      firstTotal,
      room: max - (total - firstTotal),
      easesAt: Math.min(at ?? 0, tx.now) + perMs + 1,
    };
  });
}
