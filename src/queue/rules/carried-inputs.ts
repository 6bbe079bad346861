import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits, firstBatch } from '../../support/limits.js';
import { type Payload, weightOf } from '../../support/payload.js';
import type { ReadInputsRequest } from '../messages.js';
import { bulk, type Role, statement } from '../tables.js';
import { toPayload } from './values.js';

// A job's inputs stay at the node where it was added, so over a link their results come with it.

/** Sorts by position. */
const roleOf = (position: number): Role => `input ${String(position).padStart(7, '0')}`;

const insertInputs = bulk({ jobId: 'id', role: 'text', json: 'text?', bytes: 'bytes?' }, (db, input) =>
  db.insertInto('jobValues').columns(['jobId', 'role', 'json', 'bytes']).expression(sql`select * from ${input}`),
);

const selectInputs = statement((db, $: Params<{ id: string; queue: string; role: Role }>) =>
  db
    .selectFrom('jobValues')
    .select(['json', 'bytes'])
    .where('jobId', '=', $.id)
    .where(db.selectFrom('jobs').select('queue').where('id', '=', $.id), '=', $.queue)
    .where('role', '>=', $.role)
    .where('role', '<', sql.lit<Role>('input :'))
    .orderBy('role')
    .limit(sql.lit(batchLimits.items + 1)),
);

export function weightOfInputs(inputs: Payload[]): number {
  return inputs.reduce((sum, input) => sum + weightOf(input) + 1, 0);
}

export function carryInputs(tx: Transaction, jobs: { id: string; inputs: Payload[] }[]): void {
  const rows = jobs.flatMap(({ id, inputs }) =>
    inputs.map(({ json = null, bytes = null }, position) => ({ jobId: id, role: roleOf(position), json, bytes })),
  );
  if (rows.length > 0) tx.run(insertInputs, { rows });
}

export async function readCarriedInputs(tx: Transaction, { id, queue, from }: ReadInputsRequest) {
  const rows = await tx.all(selectInputs, { id, queue, role: roleOf(from) });
  const all = rows.map((row): Payload => ((row.json ?? row.bytes) === null ? {} : toPayload(row)));
  const results = firstBatch(all, weightOf);
  return { results, more: results.length < all.length };
}
