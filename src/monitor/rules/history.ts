import type { Kysely } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type Caller, canSee } from '../../support/service.js';
import type { HistoryPoint, HistoryRequest, HistoryResponse } from '../messages.js';
import { type Span, type SpanName, spans, startOf } from '../spans.js';
import { type Level, type MonitorTables, statement, type Waits } from '../tables.js';
import { type Reading, takeReadings } from './levels.js';

type Since = { stepMs: number; start: number };
type Step = Omit<Level, 'queue'> & Partial<Waits> & { at: number };

const stepsSince = (db: Kysely<MonitorTables>, $: Params<Since>) =>
  db.selectFrom('history').where('stepMs', '=', $.stepMs).where('at', '>=', $.start);

const sums = (steps: ReturnType<typeof stepsSince>) =>
  steps
    .select(({ fn }) => [
      'at',
      ...(['done', 'dead', 'backlog', 'waited', 'waitMs'] as const).map((name) => fn.sum<number>(name).as(name)),
      fn.max<number>('maxWaitMs').as('maxWaitMs'),
    ])
    .groupBy('at');

const selectSumsOfAll = statement((db, $: Params<Since>) => sums(stepsSince(db, $)));
/** Given every step's time, it looks up just the rows that it needs. */
const selectSumsOfSome = statement((db, $: Params<{ stepMs: number; times: number[]; queues: string[] }>, dialect) =>
  sums(db.selectFrom('history').where('stepMs', '=', $.stepMs))
    .where(dialect.among('at', $.times))
    .where(dialect.among('queue', $.queues)),
);
const selectSteps = statement((db, $: Params<Since>) =>
  stepsSince(db, $).select(['queue', 'at', 'done', 'dead', 'backlog']),
);

export async function readHistory(tx: Transaction, caller: Caller, request: HistoryRequest): Promise<HistoryResponse> {
  const span = spans[request.span as SpanName];
  const all = await takeReadings(tx);
  const chosen = all.filter(({ queue }) => queue === (request.queue ?? queue) && canSee(caller, queue));
  const since = { stepMs: span.stepMs, start: startOf(span, tx.now) };
  const times = Array.from({ length: span.steps }, (_, index) => since.start + index * span.stepMs);
  const steps = await (chosen.length === all.length
    ? tx.all(selectSumsOfAll, since)
    : tx.all(selectSumsOfSome, { ...since, times, queues: chosen.map(({ queue }) => queue) }));
  return { stepMs: span.stepMs, points: toPoints(span, tx.now, steps, chosen) };
}

/** Gives the way to get any one queue's points, from a single read. */
export async function readHistories(tx: Transaction, span: Span): Promise<(reading: Reading) => HistoryPoint[]> {
  const steps = await tx.all(selectSteps, { stepMs: span.stepMs, start: startOf(span, tx.now) });
  const stepsOf = Map.groupBy(steps, ({ queue }) => queue);
  return (reading) => toPoints(span, tx.now, stepsOf.get(reading.queue) ?? [], [reading]);
}

/** What has not been recorded yet joins the last step. Earlier backlogs are worked out back from today's. */
function toPoints(span: Span, now: number, recorded: Step[], readings: Reading[]): HistoryPoint[] {
  const start = startOf(span, now);
  const steps: Step[] = [...recorded, ...readings.map(({ change }) => ({ ...change, at: now }))];
  const stepsAt = Map.groupBy(steps, ({ at }) => Math.floor((at - start) / span.stepMs));

  const points: HistoryPoint[] = [];
  let backlog = readings.reduce((sum, { level }) => sum + level.backlog, 0);
  for (let index = span.steps - 1; index >= 0; index--) {
    const here = stepsAt.get(index) ?? [];
    const sum = (name: keyof Step) => here.reduce((total, step) => total + (step[name] ?? 0), 0);
    const waits = sum('waited') > 0 && { meanWaitMs: sum('waitMs') / sum('waited'), maxWaitMs: sum('maxWaitMs') };
    points.push({ at: start + index * span.stepMs, done: sum('done'), dead: sum('dead'), backlog, ...waits });
    // Steps that were recorded under a wrong clock are left out, and so the sums may not meet.
    backlog = Math.max(0, backlog - sum('backlog'));
  }
  return points.reverse();
}
