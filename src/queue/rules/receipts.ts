import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { bulk, type JobRow, statement } from '../tables.js';

/** A sender that is restored from a backup up to this old can't make a job run twice. */
const receiptMs = 30 * 86_400_000;

const columns = { id: 'id', owner: 'text', round: 'integer?', state: 'text' } as const;

const upsertReceipts = bulk(columns, (db, input, $: Params<{ expiresAt: number }>) =>
  db
    .insertInto('jobReceipts')
    .columns(['jobId', 'owner', 'round', 'state', 'expiresAt'])
    .expression(sql`select *, ${$.expiresAt} from ${input} where true`)
    .onConflict((conflict) =>
      conflict
        .column('jobId')
        .doUpdateSet({ round: sql`excluded.round`, state: sql`excluded.state`, expiresAt: sql`excluded.expires_at` }),
    ),
);

const selectReceipts = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('jobReceipts').select(['jobId', 'owner', 'round', 'state']).where(dialect.among('jobId', $.ids)),
);

/** For jobs that are being deleted. Those that came over a link are remembered. */
export function leaveReceipts(tx: Transaction, jobs: Pick<JobRow, keyof typeof columns>[]): void {
  const rows = jobs.filter(({ round }) => round !== null);
  if (rows.length > 0) tx.run(upsertReceipts, { rows, expiresAt: tx.now + receiptMs });
}

export async function findReceipts(tx: Transaction, ids: string[]) {
  return new Map((await tx.all(selectReceipts, { ids })).map((receipt) => [receipt.jobId, receipt]));
}
