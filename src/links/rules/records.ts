import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { changeNode } from '../../state/rules/node.js';
import { dropScopesBut } from '../../state/rules/scopes.js';
import type { NodeRow } from '../../state/tables.js';
import { limits } from '../../support/limits.js';
import { scoped } from '../../support/scope.js';
import type { Channel } from '../channels.js';
import { refusedError } from '../errors.js';
import type { Trouble } from '../messages.js';
import { type LinkRow, statement, topics } from '../tables.js';

export const outboundId = (url: string) => scoped('out', url);
export const inboundId = (node: string) => scoped('in', node);

/** What a record keeps of a channel. */
export interface ChannelRecord {
  scope: number;
  gives?: string[];
}

/** A connection's hold on its link's record. */
export interface Hold {
  id: string;
  connection: string;
}

export interface Tally extends Hold {
  bytesSent: number;
  bytesReceived: number;
  silentMs: number;
  sentSeq: number;
}

type Named = Pick<LinkRow, 'id' | 'name' | 'state'>;
type Holding = Pick<LinkRow, 'id' | 'node' | 'channels' | 'connection' | 'instance' | 'silenceMs'>;

const selectLink = statement((db, $: Params<{ id: string }>) =>
  db.selectFrom('links').selectAll().where('id', '=', $.id),
);

export const selectLinks = statement((db) => db.selectFrom('links').selectAll().orderBy('name').orderBy('id'));

const countNamed = statement((db, $: Params<{ name: string }>) =>
  db.selectFrom('links').select(db.fn.countAll<number>().as('count')).where('name', '=', $.name),
);

const upsertLink = statement((db, $: Params<Named>) =>
  db
    .insertInto('links')
    .columns(['id', 'name', 'state'])
    .expression(sql`values (${$.id}, ${$.name}, ${$.state})`)
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ name: $.name, state: $.state })),
);

const takeLink = statement((db, $: Params<Holding & { now: number }>) =>
  db
    .updateTable('links')
    .set({
      node: $.node,
      channels: $.channels,
      connection: $.connection,
      instance: $.instance,
      silenceMs: $.silenceMs,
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
  db.deleteFrom('links').where(sql<boolean>`name = ${$.name} or node = ${$.name}`).returning('id'),
);

export function findLink(tx: Transaction, id: string): Promise<LinkRow | undefined> {
  return tx.first(selectLink, { id });
}

export function isConnected({ connection, lastSeenAt, silenceMs }: LinkRow, now: number): boolean {
  return connection !== null && Math.abs(now - (lastSeenAt ?? 0)) < silenceMs;
}

/** The node's row must be locked. */
export async function declareLink(tx: Transaction, node: NodeRow, id: string, name: string, state: string[]) {
  const known = await findLink(tx, id);
  if (!known && ((await tx.first(countNamed, { name }))?.count ?? 0) >= limits.maxNodesPerToken) {
    throw refusedError(`${limits.maxNodesPerToken} nodes have linked with this token. Forget them, or use another`);
  }
  tx.run(upsertLink, { id, name, state: JSON.stringify(state) });
  node.linked = 1;
  return known;
}

/** Gives a declared link to a connection. The node's row must be locked. */
export async function holdLink(
  tx: Transaction,
  node: NodeRow,
  holding: Omit<Holding, 'channels'>,
  channels: Channel[],
  before?: LinkRow,
) {
  const records = channels.map(
    ({ scopeId, scope, gives }): ChannelRecord => ({ scope: scopeId, gives: gives ? scope.expressions : undefined }),
  );
  const text = JSON.stringify(records);
  tx.run(takeLink, { ...holding, channels: text, now: tx.now });
  if ((before?.channels ?? text) !== text) await dropUnusedScopes(tx, node);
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
    await dropUnusedScopes(tx, node);
    tx.notify(topics.answered);
    return forgotten.length;
  });
}

async function dropUnusedScopes(tx: Transaction, node: NodeRow): Promise<void> {
  const channels = (await tx.all(selectLinks, {})).flatMap((link): ChannelRecord[] =>
    JSON.parse(link.channels ?? '[]'),
  );
  await dropScopesBut(tx, node, new Set(channels.map(({ scope }) => scope)));
}
