import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { isPlain } from '../../state/keys.js';
import { changeNode } from '../../state/rules/node.js';
import { dropScopesBut } from '../../state/rules/scopes.js';
import type { NodeRow } from '../../state/tables.js';
import { partition } from '../../support/groups.js';
import { limits } from '../../support/limits.js';
import { scoped } from '../../support/scope.js';
import type { Channel } from '../channels.js';
import { displacedError, refusedError } from '../errors.js';
import type { LinkSettings, Trouble } from '../messages.js';
import { type LinkRow, silenceMs, statement, topics } from '../tables.js';

export const outboundId = (url: string) => scoped('out', url);
export const inboundId = (token: string, node: string) => scoped('in', scoped(token, node));

export const isOutbound = ({ id, name }: Pick<LinkRow, 'id' | 'name'>) => id === outboundId(name);

/** What a link carries, as its dialling side has it. */
export type Carried = Pick<LinkSettings, 'state' | 'forward' | 'pull'>;

/** What a record keeps of a channel. */
interface ChannelRecord {
  scope: number;
  gives?: string[];
  costly?: boolean;
}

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

type Named = Pick<LinkRow, 'id' | 'name' | 'state' | 'queues'>;
type Holding = Pick<LinkRow, 'id' | 'node' | 'peer' | 'role' | 'channels' | 'connection' | 'instance'>;

const selectLink = statement((db, $: Params<{ id: string }>) =>
  db.selectFrom('links').selectAll().where('id', '=', $.id),
);

export const selectLinks = statement((db) => db.selectFrom('links').selectAll().orderBy('name').orderBy('id'));

const selectNamed = statement((db, $: Params<{ name: string }>) =>
  db.selectFrom('links').select(['id', 'channels', 'peer', 'node']).where('name', '=', $.name),
);

const upsertLink = statement((db, $: Params<Named & { now: number }>) => {
  const unlessChanged = (column: string) =>
    sql`case when links.state = ${$.state} then ${sql.ref(`links.${column}`)} end`;
  const reset = {
    sentSeq: sql<number>`coalesce(${unlessChanged('sentSeq')}, 0)`,
    channels: unlessChanged('channels').$castTo<string>(),
  };
  return db
    .insertInto('links')
    .columns(['id', 'name', 'state', 'queues', 'createdAt'])
    .expression(sql`values (${$.id}, ${$.name}, ${$.state}, ${$.queues}, ${$.now})`)
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ state: $.state, queues: $.queues, ...reset }));
});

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

const addAsk = statement((db, $: Params<{ id: string }>) =>
  db.updateTable('links').set({ asked: sql`asked + 1` }).where('id', '=', $.id).returning('asked'),
);

const setAnswered = statement((db, $: Params<Hold & { asked: number }>) =>
  db
    .updateTable('links')
    .set({ answered: $.asked, lastError: null })
    .where('id', '=', $.id)
    .where('connection', '=', $.connection),
);

const deleteLinks = statement((db, $: Params<{ name: string }>) =>
  db.deleteFrom('links').where(sql<boolean>`name = ${$.name} or node = ${$.name}`).returning(['peer', 'node']),
);

const insertGone = statement((db, $: Params<{ peer: number; node: string }>) =>
  db.insertInto('gonePeers').values({ peer: $.peer, node: $.node }),
);

const mintPeer = statement((db, $: Params<{ node: string }>) =>
  db.insertInto('peerNumbers').values({ node: $.node }).returning('peer'),
);

const selectOtherUrl = statement((db, $: Params<Pick<LinkRow, 'id' | 'node'>>) =>
  db
    .selectFrom('links')
    .select(['id', 'peer'])
    .where('node', '=', $.node)
    .where('instance', 'is', null)
    .where('peer', 'is not', null)
    .where('id', '<>', $.id),
);

const giveUpPeer = statement((db, $: Params<{ id: string }>) =>
  db.updateTable('links').set({ peer: null, connection: null }).where('id', '=', $.id),
);

const shareHeld = statement((db, $: Params<Hold>, dialect) =>
  db
    .selectFrom('links')
    .select('id')
    .where('id', '=', $.id)
    .where('connection', '=', $.connection)
    .modifyEnd(dialect.lockShared),
);

const toColumns = ({ state, forward, pull }: Carried) => ({
  state: JSON.stringify(state),
  queues: JSON.stringify({ forward, pull }),
});

export function carriedBy({ state, queues }: LinkRow): Carried {
  return { state: JSON.parse(state), ...JSON.parse(queues) };
}

export function findLink(tx: Transaction, id: string): Promise<LinkRow | undefined> {
  return tx.first(selectLink, { id });
}

export function isConnected({ connection, lastSeenAt }: LinkRow, now: number): boolean {
  return connection !== null && Math.abs(now - (lastSeenAt ?? 0)) < silenceMs;
}

/**
 * The links that have come in with a node's id, and that a newcomer with the record `id` must yield to. A token
 * that has used the id first needn't, so that no other can take it away.
 */
export async function findRivals(tx: Transaction, node: string, id: string): Promise<LinkRow[]> {
  const all = await tx.all(selectInbound, { node });
  return all.slice(0, all.findIndex((link) => link.id === id) + 1 || undefined);
}

/** Records a link that this node is to dial, unless one of its processes has it connected. */
export function declareLink(tx: Transaction, url: string, carried: Carried): Promise<void> {
  return changeNode(tx, async (node) => {
    const known = await findLink(tx, outboundId(url));
    if (!known || !isConnected(known, tx.now))
      tx.run(upsertLink, { id: outboundId(url), name: url, ...toColumns(carried), now: tx.now });
    node.linked = 1;
  });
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

/** A node that is dialled keeps its jobs at a new URL. Another node at the old URL takes them over. */
async function numberPeer(
  tx: Transaction,
  link: Omit<Holding, 'channels' | 'peer'>,
  before?: Pick<LinkRow, 'peer' | 'node'>,
) {
  const moved = link.instance === null ? await tx.first(selectOtherUrl, link) : undefined;
  if (!moved) return (before?.peer ?? (await tx.first(mintPeer, { node: link.node as string }))?.peer) as number;
  tx.run(giveUpPeer, moved);
  if (before) noteGone(tx, before);
  return moved.peer as number;
}

function noteGone(tx: Transaction, { peer, node }: Pick<LinkRow, 'peer' | 'node'>): void {
  if (peer !== null && node !== null) tx.run(insertGone, { peer, node });
}

/** No other connection can take the link before this transaction ends. */
export async function requireHold(tx: Transaction, hold: Hold): Promise<void> {
  if (!(await tx.first(shareHeld, hold))) throw displacedError();
}

/** Every write is matched against every scope, so one token's links may have only so many. */
function checkShare(links: ChannelRecord[][]): void {
  const scopes = [...new Map(links.flat().map((channel) => [channel.scope, channel])).values()];
  const costly = scopes.filter((channel) => channel.costly);
  if (
    links.length <= limits.maxNodesPerToken &&
    scopes.length <= limits.maxScopesPerToken &&
    costly.length <= limits.maxLinkExpressions
  )
    return;
  throw refusedError(
    `A token's links may come from ${limits.maxNodesPerToken} nodes, and have ${limits.maxScopesPerToken} different expressions, ` +
      `${limits.maxLinkExpressions} of them with a wildcard other than a last **. Forget its old links, or use more tokens`,
  );
}

export function channelsOf({ channels }: Pick<LinkRow, 'channels'>): ChannelRecord[] {
  return JSON.parse(channels ?? '[]');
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

/** Gives the number that `answered` must reach, or undefined if there is no such link. */
export async function askToSync(tx: Transaction, id: string): Promise<number | undefined> {
  tx.notify(topics.asked);
  return (await tx.first(addAsk, { id }))?.asked;
}

export function noteSynced(tx: Transaction, hold: Hold, asked: number): void {
  tx.run(setAnswered, { ...hold, asked });
  tx.notify(topics.answered);
}

export function forgetLinks(tx: Transaction, name: string): Promise<number> {
  return changeNode(tx, async (node) => {
    const forgotten = await tx.all(deleteLinks, { name });
    for (const link of forgotten) noteGone(tx, link);
    await dropUnusedScopes(tx, node);
    tx.notify(topics.answered);
    return forgotten.length;
  });
}

async function dropUnusedScopes(tx: Transaction, node: NodeRow): Promise<void> {
  const channels = (await tx.all(selectLinks, {})).flatMap(channelsOf);
  await dropScopesBut(tx, node, new Set(channels.map(({ scope }) => scope)));
}
