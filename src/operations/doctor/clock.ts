import { sql } from 'kysely';
import type { Transactor } from '../../db/database.js';
import { statement } from '../../queue/tables.js';
import { readNode } from '../../state/rules/node.js';
import { ticksPerMs } from '../../state/stamps.js';
import { type Finding, orElse, warning } from '../../support/findings.js';

/** Jobs run by the database's clock, so a `runAt` that this machine works out is off by as much. */
const maxOffsetMs = 2000;
/** Linked nodes may be this far apart, so what came over a link may be this far ahead. */
const maxAheadMs = 60_000;

const remedy = 'Set the wrong clock right, and keep it so with NTP: `timedatectl set-ntp true`.';

const selectLastJob = statement((db, _, dialect) =>
  db
    .selectFrom('jobs')
    .select('createdAt')
    .orderBy(sql.ref(dialect.primaryKey('seq', 'id')), 'desc')
    .limit(sql.lit(1)),
);

export async function checkClock(db: Transactor): Promise<Finding[]> {
  const before = Date.now();
  const [now, job, node] = await db.read((tx) => Promise.all([tx.now, tx.first(selectLastJob, {}), readNode(tx)]));
  const offsetMs = Math.max(before - now, now - Date.now());
  const lastWriteAt = Math.max(job?.createdAt ?? 0, node.clock / ticksPerMs);
  const show = (time: number) => new Date(time).toISOString();

  return orElse(
    [
      offsetMs > maxOffsetMs &&
        warning(`The database's clock says ${show(now)}, and this machine's says ${show(before)}.`, remedy),
      lastWriteAt > now + maxAheadMs &&
        warning(
          `It is ${show(now)}, but something was written at ${show(lastWriteAt)}. The clock is behind, or was ahead, ` +
            'so jobs may wait too long.',
          remedy,
        ),
    ],
    'It agrees with the database, and nothing was written in the future.',
  );
}
