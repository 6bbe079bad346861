import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type Payload, weightOf } from '../../support/payload.js';
import { bulk, type Role, statement } from '../tables.js';

/** A job's row is rewritten at every change of state, so only JSON this short stays in it. */
const maxInlineLength = 1024;

/** The text for the job's own row, or null if the value is absent or is stored outside it. */
export function inlineOf({ json }: Payload): string | null {
  return json !== undefined && json.length <= maxInlineLength ? json : null;
}

/** Above zero exactly if the value is stored outside the job's row. */
export function outsideBytesOf(value: Payload): number {
  const outside = value.bytes !== undefined || weightOf(value) > maxInlineLength;
  return outside ? weightOf(value) + 1 : 0;
}

const insertValues = bulk({ jobId: 'id', json: 'text?', bytes: 'bytes?' }, (db, input, $: Params<{ role: Role }>) =>
  db
    .insertInto('jobValues')
    .columns(['jobId', 'json', 'bytes', 'role'])
    .expression(db.selectFrom(input).select(['jobId', 'json', 'bytes', sql`${$.role}`.as('role')])),
);

const selectValues = statement((db, $: Params<{ ids: string[]; role: Role }>, dialect) =>
  db
    .selectFrom('jobValues')
    .select(['jobId', 'json', 'bytes'])
    .where(dialect.among('jobId', $.ids))
    .where('role', '=', $.role),
);

const deleteValues = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.deleteFrom('jobValues').where(dialect.among('jobId', $.ids)),
);

/** Stores those of `values` that don't fit in their job's row. */
export function storeOutside(tx: Transaction, role: Role, values: readonly (Payload & { id: string })[]): void {
  const rows = values
    .filter((value) => outsideBytesOf(value) > 0)
    .map(({ id, json = null, bytes = null }) => ({ jobId: id, json, bytes }));
  if (rows.length > 0) tx.run(insertValues, { rows, role });
}

export async function loadOutside(tx: Transaction, role: Role, ids: string[]): Promise<Map<string, Payload>> {
  const rows = ids.length > 0 ? await tx.all(selectValues, { ids, role }) : [];
  return new Map(rows.map((row) => [row.jobId, toPayload(row)]));
}

/** The copy is a plain Uint8Array that owns its memory, whatever the driver handed over. */
export function toPayload({ json, bytes }: { json: string | null; bytes: Uint8Array | null }): Payload {
  return json === null ? { bytes: new Uint8Array(bytes ?? []) } : { json };
}

export function deleteOutside(tx: Transaction, ids: string[]): void {
  tx.run(deleteValues, { ids });
}
