import { setImmediate as nextTurn } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { measureBacklog } from '../../queue/relay/backlog.js';
import { selectAll } from '../../state/keys.js';
import { readNode } from '../../state/rules/node.js';
import { readSignposts } from '../../state/signposts.js';
import { type EntryRow, statement } from '../../state/tables.js';
import { pages } from '../../support/pages.js';
import type { LinkInfo, ListSharedRequest, SharedBlobMessage } from '../messages.js';
import { roles } from '../roles.js';
import type { LinkRow } from '../tables.js';
import { mentionsAfter, mentionsOfBlob } from './custody.js';
import { carriedBy, channelsOf, isConnected, isOutbound, selectLinks } from './records.js';

type Change = Pick<EntryRow, 'seq' | 'key' | 'source'>;

const changesAtOnce = 10_000;

const selectChanges = statement((db, $: Params<{ after: number }>) =>
  db
    .selectFrom('entries')
    .select(['seq', 'key', 'source'])
    .where('seq', '>', $.after)
    .orderBy('seq')
    .limit(sql.lit(changesAtOnce)),
);

/** Every link, or those named `only`. */
export async function describeLinks(db: Database, only: string): Promise<{ node: string; links: LinkInfo[] }> {
  const [{ id: node }, rows, now] = await db.read((tx) => Promise.all([readNode(tx), tx.all(selectLinks, {}), tx.now]));
  const links: LinkInfo[] = [];
  for (const row of rows.filter(({ name }) => !only || name === only)) {
    const [outbound, carried] = [isOutbound(row), carriedBy(row)];
    const backlog = await db.read((tx) => measureBacklog(tx, row.peer ?? 0, outbound ? carried.forward : carried.pull));
    links.push({
      name: row.name,
      outbound,
      node: row.node ?? undefined,
      role: row.node === null ? undefined : roles[row.role],
      ...carried,
      ...backlog,
      bytesSaved: row.bytesSaved,
      connected: isConnected(row, now),
      lastSeenAt: row.lastSeenAt ?? undefined,
      bytesSent: row.bytesSent,
      bytesReceived: row.bytesReceived,
      lastError: row.lastError ? JSON.parse(row.lastError) : undefined,
      pending: outbound ? backlog.pendingJobs + (await countPending(db, row)) : undefined,
    });
  }
  return { node, links };
}

export async function describeShared(
  tx: Transaction,
  { blob, afterKey, afterId }: ListSharedRequest,
): Promise<SharedBlobMessage[]> {
  const mentions = await (blob === undefined
    ? mentionsAfter(tx, { key: afterKey, blob: afterId })
    : mentionsOfBlob(tx, blob));
  return mentions.map(({ key, blob: id, size, held, custody, signposts }) => ({
    ...{ key, id, size, held: held === 1, custody: custody === 1 },
    signposts: readSignposts(signposts).map(({ node, role, at }) => ({ node, role: roles[role] as string, at })),
  }));
}

async function countPending(db: Database, { state, channels, node, sentSeq }: LinkRow): Promise<number> {
  // Until it has connected, it isn't known what its token may write.
  const given: string[][] = channels
    ? channelsOf({ channels }).flatMap(({ gives }) => (gives ? [gives] : []))
    : JSON.parse(state).map((expression: string) => [expression]);
  const selections = given.map(selectAll);
  if (selections.length === 0) return 0;
  const isPending = ({ key, source }: Change) => (!source || source !== node) && selections.some(({ has }) => has(key));

  let pending = 0;
  const readAfter = (last?: Change) => db.read((tx) => tx.all(selectChanges, { after: last?.seq ?? sentSeq }));
  for await (const changes of pages<Change>(readAfter, changesAtOnce)) {
    pending += changes.filter(isPending).length;
    await nextTurn();
  }
  return pending;
}
