import { sql } from 'kysely';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { contendedMs } from '../../db/when-due.js';
import { advanceLines } from '../rules/lines.js';
import { statement } from '../tables.js';
import { topics } from '../topics.js';

const selectQueues = statement((db) => db.selectFrom('lineNudges').select('queue').distinct().limit(sql.lit(100)));

/** Advances the lines that a transaction had to leave, if no later one has. */
export const followNudges: UpkeepTask = {
  topic: topics.nudged,

  async run(db) {
    const queues = await db.read((tx) => tx.all(selectQueues, {}));
    if (queues.length === 0) return longIdleMs;
    const taken = await Promise.all(queues.map(({ queue }) => db.write((tx) => advanceLines(tx, queue, new Set()))));
    return taken.some(Boolean) ? 0 : contendedMs;
  },
};
