import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { isPlain } from '../../state/keys.js';
import { changeNode } from '../../state/rules/node.js';
import { partition } from '../../support/groups.js';
import { limits } from '../../support/limits.js';
import type { Channel } from '../channels.js';
import { displacedError, refusedError } from '../errors.js';
import type { Trouble } from '../messages.js';
import { type LinkRow, statement, topics } from '../tables.js';
import { numberPeer } from './peers.js';
import { type Carried, type ChannelRecord, channelsOf, dropUnusedScopes, toColumns, upsertLink } from './records.js';

/** A connection's hold on its link's record. */
export interface Hold {
  id: string;
  connection: string;
}

export interface Tally extends Hold {
  bytesSent: number;
  bytesReceived: number;
  bytesSaved: number;
  silentMs: number;
  sentSeq: number;
}

type Holding = Pick<LinkRow, 'id' | 'node' | 'peer' | 'role' | 'channels' | 'connection' | 'instance'>;

const selectNamed = statement((db, $: Params<{ name: string }>) =>
  db.selectFrom('links').select(['id', 'channels', 'peer', 'node']).where('name', '=', $.name),
);

const selectInbound = statement((db, $: Params<{ node: string }>) =>
  db.selectFrom('links').selectAll().where('node', '=', $.node).where('instance', 'is not', null).orderBy('createdAt'),
);

const displaceOthers = statement((db, $: Params<Holding>) =>
  db
    .updateTable('links')
    .set({ connection: null })
    .where('node', '=', $.node)
    .where('instance', 'is not', null)
    .where('id', '<>', $.id),
);

const takeLink = statement((db, $: Params<Holding & { now: number }>) =>
  db
    .updateTable('links')
    .set({
      node: $.node,
      peer: $.peer,
      role: $.role,
      channels: $.channels,
      connection: $.connection,
      instance: $.instance,
      sentSeq: sql`case when node = ${$.node} then sent_seq else 0 end`,
      lastSeenAt: $.now,
    })
    .where('id', '=', $.id),
);

const addTally = statement((db, $: Params<Tally & { seenAt: number }>) =>
  db
    .updateTable('links')
    .set({
      bytesSent: sql`bytes_sent + ${$.bytesSent}`,
      bytesReceived: sql`bytes_received + ${$.bytesReceived}`,
      bytesSaved: sql`bytes_saved + ${$.bytesSaved}`,
      lastSeenAt: $.seenAt,
      sentSeq: sql`case when ${$.sentSeq} > sent_seq then ${$.sentSeq} else sent_seq end`,
    })
    .where('id', '=', $.id)
    .where('connection', '=', $.connection)
    .returning('id'),
);

const endHold = statement((db, $: Params<Hold & { lastError: string | null; refused: number }>) =>
  db
    .updateTable('links')
    .set({ connection: null, lastError: $.lastError, refused: $.refused })
    .where('id', '=', $.id)
    .where(sql<boolean>`coalesce(connection, ${$.connection}) = ${$.connection}`),
);

const shareHeld = statement((db, $: Params<Hold>, dialect) =>
  db
    .selectFrom('links')
    .select('id')
    .where('id', '=', $.id)
    .where('connection', '=', $.connection)
    .modifyEnd(dialect.lockShared),
);

/**
 * The links that have come in with a node's id, and that a newcomer with the record `id` must yield to. A token
 * that has used the id first needn't, so that no other can take it away.
 */
export async function findRivals(tx: Transaction, node: string, id: string): Promise<LinkRow[]> {
  const all = await tx.all(selectInbound, { node });
  return all.slice(0, all.findIndex((link) => link.id === id) + 1 || undefined);
}

/** Gives a link's record to a connection, and gives the numbers of its peer and of those with the same token. */
export function holdLink(
  tx: Transaction,
  link: Omit<Holding, 'channels' | 'peer'> & Carried & { name: string },
  channels: Channel[],
) {
  return changeNode(tx, async (node) => {
    const records = channels.map(
      ({ scopeId, scope: { expressions }, gives }): ChannelRecord => ({
        scope: scopeId,
        gives: gives ? expressions : undefined,
        costly: !expressions.every(isPlain) || undefined,
      }),
    );
    const [[before], others] = partition(await tx.all(selectNamed, link), ({ id }) => id === link.id);
    checkShare([records, ...others.map(channelsOf)]);

    const peer = await numberPeer(tx, link, before);
    const row = { ...link, ...toColumns(link), peer, channels: JSON.stringify(records), now: tx.now };
    tx.run(upsertLink, row);
    tx.run(takeLink, row);
    if (link.instance !== null) tx.run(displaceOthers, row);
    node.linked = 1;
    if (before && before.channels !== row.channels) await dropUnusedScopes(tx, node);
    return { number: peer, numbers: [peer, ...others.flatMap((other) => other.peer ?? [])] };
  });
}

/** No other connection can take the link before this transaction ends. */
export async function requireHold(tx: Transaction, hold: Hold): Promise<void> {
  if (!(await tx.first(shareHeld, hold))) throw displacedError();
}

/** Every write is matched against every scope, so one token's links may have only so many. */
function checkShare(links: ChannelRecord[][]): void {
  const scopes = [...new Map(links.flat().map((channel) => [channel.scope, channel])).values()];
  const costly = scopes.filter((channel) => channel.costly);
  const { maxNodesPerToken: maxNodes, maxScopesPerToken: maxScopes, maxLinkExpressions: maxCostly } = limits;
  if (links.length <= maxNodes && scopes.length <= maxScopes && costly.length <= maxCostly) return;
  throw refusedError(
    `A token's links may come from ${maxNodes} nodes, and have ${maxScopes} different expressions, ` +
      `${maxCostly} of them with a wildcard other than a last **. Forget its old links, or use more tokens`,
  );
}

/** False if the connection no longer holds the link. */
export async function noteTally(tx: Transaction, tally: Tally): Promise<boolean> {
  return (await tx.first(addTally, { ...tally, seenAt: tx.now - tally.silentMs })) !== undefined;
}

/** Records how a connection or an attempt has ended. The calls of `synced` up to `refused` then fail. */
export function noteEnd(tx: Transaction, hold: Hold, trouble: Trouble | undefined, refused = 0): void {
  tx.run(endHold, { ...hold, lastError: trouble ? JSON.stringify(trouble) : null, refused });
  tx.notify(topics.answered);
}
