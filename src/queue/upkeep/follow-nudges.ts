import { sql } from 'kysely';
import type { Transaction } from '../../db/transaction.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { contendedMs } from '../../db/when-due.js';
import { batchLimits } from '../../support/limits.js';
import { passOn } from '../rules/dependants.js';
import { advanceLines } from '../rules/lines.js';
import { statement } from '../tables.js';
import { topics } from '../topics.js';

const selectQueues = statement((db) => db.selectFrom('lineNudges').select('queue').distinct().limit(sql.lit(100)));

const findInput = statement((db) => db.selectFrom('inputNudges').select('seq').limit(sql.lit(1)));

const takeInputs = statement((db, _, dialect) =>
  db
    .deleteFrom('inputNudges')
    .where(
      dialect.amongRows(
        'seq',
        db.selectFrom('inputNudges').select('seq').limit(sql.lit(batchLimits.items)).modifyEnd(dialect.lockFree),
      ),
    )
    .returning('inputId'),
);

/** Goes on with the lines and dependants that a transaction had to leave. */
export const followNudges: UpkeepTask = {
  topic: topics.nudged,

  async run(db) {
    const [queues, input] = await db.read((tx) => Promise.all([tx.all(selectQueues, {}), tx.first(findInput, {})]));
    if (queues.length === 0 && !input) return longIdleMs;
    const taken = await Promise.all([
      ...queues.map(({ queue }) => db.write((tx) => advanceLines(tx, queue, new Set()))),
      input && db.write(followInputs),
    ]);
    return taken.some(Boolean) ? 0 : contendedMs;
  },
};

async function followInputs(tx: Transaction): Promise<number> {
  const ids = (await tx.all(takeInputs, {})).map(({ inputId }) => inputId);
  await passOn(tx, ids);
  return ids.length;
}
