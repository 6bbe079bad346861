import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { WaybillError } from '../../support/errors.js';
import type { Failure } from '../messages.js';
import { bulk, statement } from '../tables.js';
import { bury } from './moves.js';
import { type Moving, type Ties, transition } from './transition.js';

/** A job keeps this many of its latest errors, but of the huge ones only the latest. */
export const keptFailures = 25;
const hugeBytes = 256 * 1024;

const insertFailures = bulk(
  { jobId: 'id', number: 'integer', attempt: 'integer', at: 'integer', error: 'text' },
  (db, input) =>
    db
      .insertInto('jobFailures')
      .columns(['jobId', 'number', 'attempt', 'at', 'error'])
      .expression(db.selectFrom(input).selectAll()),
);

const deleteOldFailure = statement((db, $: Params<{ jobId: string; number: number }>) =>
  db.deleteFrom('jobFailures').where('jobId', '=', $.jobId).where('number', '=', $.number),
);

const deleteHugeFailures = statement((db, $: Params<{ jobId: string }>) =>
  db
    .deleteFrom('jobFailures')
    .where('jobId', '=', $.jobId)
    .where(sql<boolean>`octet_length(error) > ${sql.lit(hugeBytes)}`),
);

const selectFailures = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('jobFailures')
    .select(['jobId', 'attempt', 'at', 'error'])
    .where(dialect.among('jobId', $.ids))
    .orderBy('jobId')
    .orderBy('number'),
);

const deleteAllFailures = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.deleteFrom('jobFailures').where(dialect.among('jobId', $.ids)),
);

/** `failures` is how many the job had before this one. */
export function recordFailures(
  tx: Transaction,
  jobs: readonly { id: string; attempt: number; failures: number; error: string }[],
): void {
  const rows = jobs.map(({ id, attempt, failures, error }) => ({
    jobId: id,
    number: failures + 1,
    attempt,
    at: tx.now,
    error,
  }));
  for (const row of rows) if (Buffer.byteLength(row.error) > hugeBytes) tx.run(deleteHugeFailures, row);
  tx.run(insertFailures, { rows });
  for (const { jobId, number } of rows) {
    if (number > keptFailures) tx.run(deleteOldFailure, { jobId, number: number - keptFailures });
  }
}

/** Gives jobs the failures that they had at another node, in place of their own. */
export function replaceFailures(tx: Transaction, jobs: { id: string; failures: Failure[] }[]): void {
  if (jobs.length === 0) return;
  deleteFailures(
    tx,
    jobs.map(({ id }) => id),
  );
  const rows = jobs.flatMap(({ id, failures }) =>
    failures.map((each, index) => ({ ...each, jobId: id, number: index + 1 })),
  );
  tx.run(insertFailures, { rows });
}

/** A reason of Waybill's own, whose stack would tell nobody anything. */
export function encodeReason({ name, message, code }: WaybillError): string {
  return JSON.stringify({ name, message, code });
}

export function buryWith<Job extends Moving & Ties & { attempt: number; failures: number }>(
  tx: Transaction,
  jobs: Job[],
  reasonOf: (job: Job) => WaybillError,
): void {
  const dead = jobs.map((job) => {
    const error = encodeReason(reasonOf(job));
    return { ...job, error, addedBytes: error.length };
  });
  recordFailures(tx, dead);
  transition(tx, bury, dead, {});
}

/** Each job's failures, oldest first. */
export async function loadFailures(tx: Transaction, ids: string[]): Promise<Map<string, Failure[]>> {
  return Map.groupBy(ids.length > 0 ? await tx.all(selectFailures, { ids }) : [], ({ jobId }) => jobId);
}

export function deleteFailures(tx: Transaction, ids: string[]): void {
  tx.run(deleteAllFailures, { ids });
}
