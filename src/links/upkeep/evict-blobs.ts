import { sql } from 'kysely';
import { baseKind } from '../../blobs/rules/bases.js';
import { dropRefsWhere } from '../../blobs/rules/refs.js';
import type { BlobTables } from '../../blobs/tables.js';
import { type Params, statementsOn } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { restAfter, type UpkeepTask } from '../../db/upkeep.js';
import { holderOfKey, saveMentions } from '../../state/rules/mentions.js';
import { changeNode } from '../../state/rules/node.js';
import { isCached, type StateTables } from '../../state/tables.js';
import { firstBatch } from '../../support/limits.js';
import { scoped } from '../../support/scope.js';
import { application } from '../../support/service.js';
import type { LinkContext } from '../context.js';
import { serverRole } from '../roles.js';
import { mentionsOfBlob } from '../rules/custody.js';

const { statement } = statementsOn<BlobTables & StateTables>();

/** A blob is spared for this long after it was fetched or read, and for longer while its reader is in the middle of it. */
const [graceMs, readerMs] = [3000, 60_000];

/** A scope ends in the last control character, so a space in its place sorts after all that is in it. */
const startsWith = (prefix: string) =>
  sql<boolean>`(holder >= ${sql.lit(prefix)} and holder < ${sql.lit(`${prefix.slice(0, -1)} `)})`;
const isBase = startsWith(scoped(baseKind, ''));
const isCache = sql<boolean>`(${isBase} or ${startsWith(holderOfKey(''))})`;

const sumBytes = statement((db) => db.selectFrom('packs').select(db.fn.sum<number | null>('live').as('bytes')));

/** The blobs that only bases and keys outside this node's custody refer to, least recently used first. */
const selectSpare = (keysToo: boolean) =>
  statement((db, $: Params<{ before: number }>, dialect) => {
    const bases = db.selectFrom('blobRefs').select('blob').where(isBase);
    const cached = db
      .selectFrom('mentions')
      .select(
        db
          .selectFrom('blobs')
          .select('seq')
          .where(sql<boolean>`id = mentions.blob`)
          .$castTo<{ seq: number }>()
          .$asScalar()
          .as('blob'),
      )
      .where(isCached);
    const firm = db
      .selectFrom('blobRefs')
      .select('blob')
      .where(sql<boolean>`blob = blobs.seq and not ${keysToo ? isCache : isBase}`);
    const inCustody = db.selectFrom('mentions').select('key').where(sql<boolean>`blob = blobs.id and custody + 0 = 1`);
    const usedAt = sql<number>`coalesce(accessed_at, created_at)`;
    return db
      .selectFrom('blobs')
      .select(['seq', 'id', 'size'])
      .where(dialect.amongRows('seq', keysToo ? bases.union(cached) : bases))
      .where(sql<boolean>`${firm.limit(sql.lit(1))} is null and ${inCustody.limit(sql.lit(1))} is null`)
      .where(usedAt, '<', $.before)
      .orderBy(usedAt)
      .limit(sql.lit(200))
      .$castTo<{ seq: number; id: string; size: number }>();
  });
const [selectSpareBases, selectAllSpare] = [selectSpare(false), selectSpare(true)];

const dropCaches = dropRefsWhere(
  ($: Params<{ blob: number }>) => sql`blob = ${$.blob} and case when ${isCache} then true else false end`,
);

/** Keeps the stored bytes under a quota, as far as that can be done without dropping what this node must keep. */
export function evictBlobs({ blobs, role, beingRead }: LinkContext, quotaBytes: number): UpkeepTask {
  async function findSpare(tx: Transaction) {
    const excess = ((await tx.first(sumBytes, {}))?.bytes ?? 0) - quotaBytes;
    if (excess <= 0) return [];
    const spare = await tx.all(role === serverRole ? selectSpareBases : selectAllSpare, { before: tx.now - graceMs });
    return firstBatch(
      spare.filter(({ id }) => !beingRead.has(id)),
      ({ size }) => size,
      excess,
    );
  }

  async function evict(tx: Transaction): Promise<void> {
    for (const { seq, id } of await findSpare(tx)) {
      saveMentions(
        tx,
        (await mentionsOfBlob(tx, id)).map((mention) => ({ ...mention, held: 0 })),
      );
      await dropCaches(tx, { blob: seq });
    }
  }

  return {
    async run(db) {
      const startedAt = performance.now();
      for (const [id, at] of beingRead) if (startedAt - at > readerMs) beingRead.delete(id);
      if ((await db.read(findSpare)).length === 0) return restAfter(performance.now() - startedAt);
      // What has been dropped already may be enough.
      await blobs.collect({}, { caller: application, signal: db.closing });
      await db.write((tx) => changeNode(tx, () => evict(tx)));
      return 0;
    },
  };
}
