import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { checkName, quote } from '../../support/names.js';
import type { Role } from '../format/layers.js';
import { withDefaults } from '../settings.js';
import { statement, type TopicRow } from '../tables.js';

/** A topic that this node shuffles, with all its settings. Without `to`, it goes to this node's own analyzer. */
export type Topic = ReturnType<typeof withDefaults> & Pick<TopicRow, 'name' | 'scheduledAt'>;

const selectAll = statement((db) => db.selectFrom('reportTopics').selectAll().orderBy('name'));

const selectNamed = statement((db, $: Params<{ names: string[] }>, dialect) =>
  db.selectFrom('reportTopics').selectAll().where(dialect.among('name', $.names)),
);

const upsertTopic = statement((db, $: Params<{ name: string }>) =>
  db
    .insertInto('reportTopics')
    .values({ name: $.name, scheduledAt: 0, counted: 0, setAside: 0 })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ name: $.name }))
    .returningAll(),
);

const updateTopic = statement((db, $: Params<TopicRow>) =>
  db
    .updateTable('reportTopics')
    .set({ shuffler: $.shuffler, analyzer: $.analyzer, scheduledAt: $.scheduledAt })
    .set({ counted: $.counted, setAside: $.setAside })
    .where('name', '=', $.name),
);

const deleteTopic = statement((db, $: Params<{ name: string }>) =>
  db.deleteFrom('reportTopics').where('name', '=', $.name),
);

/** All topics of either role, or those with these names. */
export function readTopics(tx: Transaction, names?: string[]): Promise<TopicRow[]> {
  return names ? tx.all(selectNamed, { names }) : tx.all(selectAll, {});
}

export async function readShuffled(tx: Transaction, names?: string[]): Promise<Topic[]> {
  return (await readDeclared(tx, names)).filter(({ removedAt }) => removedAt === undefined);
}

/** The topics whose removal has begun, and not ended. */
export async function readRemoved(tx: Transaction, names?: string[]): Promise<{ name: string; ageMs: number }[]> {
  return (await readDeclared(tx, names)).flatMap(({ name, removedAt }) =>
    removedAt === undefined ? [] : [{ name, ageMs: tx.now - removedAt }],
  );
}

async function readDeclared(tx: Transaction, names?: string[]): Promise<(Topic & { removedAt?: number })[]> {
  return (await readTopics(tx, names)).flatMap(({ name, shuffler, scheduledAt }) =>
    shuffler ? [{ ...withDefaults(JSON.parse(shuffler)), name, scheduledAt }] : [],
  );
}

export function unknownTopic(role: Role, name: string): WaybillError {
  return new WaybillError('NOT_FOUND', `This ${role} has no topic ${quote(name)}. Declare it with configure().`);
}

/** The topic's row, which is made if there is none. Nobody else changes it before this transaction ends. */
export async function lockTopic(tx: Transaction, name: string): Promise<TopicRow> {
  return (await tx.first(upsertTopic, { name: checkName('topic', name) })) as TopicRow;
}

export function saveTopic(tx: Transaction, row: TopicRow): void {
  tx.run(row.shuffler || row.analyzer ? updateTopic : deleteTopic, row);
}
