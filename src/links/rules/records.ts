import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { changeNode } from '../../state/rules/node.js';
import { dropScopesBut } from '../../state/rules/scopes.js';
import type { NodeRow } from '../../state/tables.js';
import { scoped } from '../../support/scope.js';
import type { LinkSettings } from '../messages.js';
import { type LinkRow, silenceMs, statement, topics } from '../tables.js';
import { noteGone } from './peers.js';

export const outboundId = (url: string) => scoped('out', url);
export const inboundId = (token: string, node: string) => scoped('in', scoped(token, node));

export const isOutbound = ({ id, name }: Pick<LinkRow, 'id' | 'name'>) => id === outboundId(name);

/** What a link carries, as its dialling side has it. */
export type Carried = Pick<LinkSettings, 'state' | 'forward' | 'pull'>;

/** What a record keeps of a channel. */
export interface ChannelRecord {
  scope: number;
  gives?: string[];
  costly?: boolean;
}

type Named = Pick<LinkRow, 'id' | 'name' | 'state' | 'queues'>;

const selectLink = statement((db, $: Params<{ id: string }>) =>
  db.selectFrom('links').selectAll().where('id', '=', $.id),
);

export const selectLinks = statement((db) => db.selectFrom('links').selectAll().orderBy('name').orderBy('id'));

export const upsertLink = statement((db, $: Params<Named & { now: number }>) => {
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

const deleteLinks = statement((db, $: Params<{ name: string }>) =>
  db.deleteFrom('links').where(sql<boolean>`name = ${$.name} or node = ${$.name}`).returning(['peer', 'node']),
);

export const toColumns = ({ state, forward, pull }: Carried) => ({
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

/** Records a link that this node is to dial, unless one of its processes has it connected. */
export function declareLink(tx: Transaction, url: string, carried: Carried): Promise<void> {
  return changeNode(tx, async (node) => {
    const known = await findLink(tx, outboundId(url));
    if (!known || !isConnected(known, tx.now))
      tx.run(upsertLink, { id: outboundId(url), name: url, ...toColumns(carried), now: tx.now });
    node.linked = 1;
  });
}

export function channelsOf({ channels }: Pick<LinkRow, 'channels'>): ChannelRecord[] {
  return JSON.parse(channels ?? '[]');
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

export async function dropUnusedScopes(tx: Transaction, node: NodeRow): Promise<void> {
  const channels = (await tx.all(selectLinks, {})).flatMap(channelsOf);
  await dropScopesBut(tx, node, new Set(channels.map(({ scope }) => scope)));
}
