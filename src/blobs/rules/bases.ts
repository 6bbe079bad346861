import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped } from '../../support/scope.js';
import type { Files } from '../messages.js';
import { smallBytes } from '../sizes.js';
import { statement } from '../tables.js';
import { audiences } from './access.js';
import { addRefs, dropRef, dropRefsWhere, type FoundBlob, holdBlobs } from './refs.js';

// A base is the last file of a series that has crossed a link. The next one travels as changes to it.

/** Long enough for a weekly job. */
const baseMs = 8 * 86_400_000;

export const baseKind = 'base';

/** The files of one name, on the jobs that come one way from one origin. */
export interface Series {
  queue: string;
  /** Tells it from the queue's other series. */
  route: string;
  name: string;
}

const holderOf = ({ queue, route }: Pick<Series, 'queue' | 'route'>) => scoped(baseKind, scoped(queue, route));

/** Nobody is in this audience. It only leads from a job back to its bases. */
const markOf = (job: string) => scoped('job', job);

const selectBase = statement((db, $: Params<{ holder: string; name: string }>) =>
  db
    .selectFrom('blobs')
    .select(['seq', 'id', 'size'])
    .where(
      'seq',
      '=',
      db
        .selectFrom('blobRefs')
        .select('blob')
        .where('holder', '=', $.holder)
        .where('name', '=', $.name)
        .limit(sql.lit(1)),
    )
    .$castTo<FoundBlob>(),
);

const selectMarked = statement((db, $: Params<{ id: string; audience: string }>) =>
  db
    .selectFrom('blobRefs')
    .select(['holder', 'name'])
    .where('blob', '=', db.selectFrom('blobs').select('seq').where('id', '=', $.id))
    .where('audience', '=', $.audience),
);

const dropRange = dropRefsWhere(
  ($: Params<{ from: string; to: string }>) => sql`holder >= ${$.from} and holder < ${$.to}`,
);

export function findBase(tx: Transaction, series: Series): Promise<FoundBlob | undefined> {
  return tx.first(selectBase, { holder: holderOf(series), name: series.name });
}

/** `reader` names the caller that the peer reads as. */
export async function keepBase(tx: Transaction, series: Series, id: string, job: string, reader: string) {
  const blob = (await holdBlobs(tx, [id])).get(id)?.seq;
  if (blob === undefined) return;
  const place = { holder: holderOf(series), name: series.name };
  await dropRef(tx, place);
  const refs = [audiences.caller(reader), markOf(job)].map((audience) => ({
    ...place,
    audience,
    blob,
    expiresAt: tx.now + baseMs,
  }));
  addRefs(tx, refs);
}

export async function dropBasesOfJobs(tx: Transaction, filesByJob: Map<string, Files>): Promise<void> {
  const looks = [...filesByJob].flatMap(([job, { items }]) =>
    items.filter(isWorthABase).map(({ id }) => tx.all(selectMarked, { id, audience: markOf(job) })),
  );
  for (const place of (await Promise.all(looks)).flat()) await dropRef(tx, place);
}

export async function dropBasesOfQueue(tx: Transaction, queue: string): Promise<void> {
  await dropRange(tx, { from: holderOf({ queue, route: '' }), to: holderOf({ queue, route: '~' }) });
}

export function isWorthABase({ size }: { size: number }): boolean {
  return size > smallBytes;
}
