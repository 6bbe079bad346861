import { randomUUID } from 'node:crypto';
import { holdPacks, releasePacks } from '../blobs/rules/holds.js';
import { bulkPatienceMs } from '../db/bulk.js';
import { connect, type Target } from '../db/connect.js';
import { hasCode } from '../support/errors.js';

/** A backup that is killed delays collection by no more than this. */
const holdMs = 600_000;

/**
 * Keeps a node from deleting packs until this is disposed of. A node with a full disk can't record that, and must
 * still be backed up, which is safe since the backup counts any pack that it misses as damaged.
 */
export async function keepPacks(target: Target): Promise<AsyncDisposable> {
  const db = await connect(target, { busyTimeoutMs: bulkPatienceMs, report() {} });
  const id = randomUUID();
  const hold = () => db.write((tx) => holdPacks(tx, id, holdMs));
  await hold().catch(async (error) => {
    if (hasCode(error, 'DISK_FULL')) return;
    await db.close();
    throw error;
  });
  const renewal = setInterval(() => hold().catch(() => {}), holdMs / 10);

  return {
    async [Symbol.asyncDispose]() {
      clearInterval(renewal);
      await db.write((tx) => releasePacks(tx, id)).catch(() => {});
      await db.close();
    },
  };
}
