import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { demand, WaybillError } from '../../support/errors.js';
import { checkName, quote } from '../../support/names.js';
import { present } from '../../support/options.js';
import type { Role } from '../format/layers.js';
import type { AnalyzerSettings, ShufflerSettings } from '../messages.js';
import { notices } from '../notices.js';
import { checkAnalyzerSettings, checkShufflerSettings, withDefaults } from '../settings.js';
import { statement, type TopicRow } from '../tables.js';

/** A topic that this node shuffles, with all its settings. Without `to`, it goes to this node's own analyzer. */
export type Topic = ReturnType<typeof withDefaults> & Pick<TopicRow, 'name' | 'scheduledAt'>;

interface Change<Settings> {
  topic: string;
  set?: Settings;
  reset: string[];
}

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

export async function configureShuffler(tx: Transaction, change: Change<ShufflerSettings>): Promise<void> {
  const row = await lockTopic(tx, change.topic);
  if (isRemoved(row)) throw new WaybillError('UNAVAILABLE', `${quote(row.name)} is being removed. Try again.`);
  const [before, after] = merge(row.shuffler, change);
  checkShufflerSettings(after);
  const { capacity, threshold, noise, everyMs } = withDefaults(after);
  demand(capacity >= threshold + noise, `capacity, which is ${capacity}, must be at least threshold plus noise`);
  demand(!!(after.to ?? after.development), 'A topic needs a destination, as in to: { url, token }');
  demand(
    !row.shuffler || !before.to?.cobalt === !after.to?.cobalt,
    "Cobalt's reports go only to Cobalt destinations, and no others do. Remove the topic first, or use another",
  );
  // A config file is applied at each start, which must not move the schedule.
  const scheduledAt = row.shuffler && withDefaults(before).everyMs === everyMs ? row.scheduledAt : tx.now;
  saveSettings(tx, { ...row, shuffler: JSON.stringify(after), scheduledAt });
}

export async function configureAnalyzer(tx: Transaction, change: Change<AnalyzerSettings>): Promise<void> {
  const row = await lockTopic(tx, change.topic);
  const [before, merged] = merge(row.analyzer, change);
  const after = checkAnalyzerSettings(merged);
  demand(
    row.counted === 0 || before.randomize === after.randomize,
    "A topic's randomize can't change once it has counts, which would then be corrected wrongly. Use a new topic",
  );
  saveSettings(tx, { ...row, analyzer: JSON.stringify(after) });
}

const isRemoved = ({ shuffler }: TopicRow) => 'removedAt' in JSON.parse(shuffler ?? '{}');

/** The topic ends, but its row stays until its reports are gone, so that a kill leaves none behind. False if there was none. */
export async function beginRemoval(tx: Transaction, name: string): Promise<boolean> {
  const row = await lockTopic(tx, name);
  const shuffler = row.shuffler && JSON.stringify({ ...JSON.parse(row.shuffler), removedAt: tx.now });
  saveSettings(tx, { ...row, shuffler });
  return shuffler !== null;
}

export async function endRemoval(tx: Transaction, name: string): Promise<void> {
  const row = await lockTopic(tx, name);
  saveSettings(tx, isRemoved(row) ? { ...row, shuffler: null } : row);
}

/** False if the node had no such role. */
export async function dropAnalyzer(tx: Transaction, name: string): Promise<boolean> {
  const row = await lockTopic(tx, name);
  saveSettings(tx, { ...row, analyzer: null, counted: 0, setAside: 0 });
  return row.analyzer !== null;
}

function merge<Settings extends object>(stored: string | null, { set, reset }: Change<Settings>): [Settings, Settings] {
  const before = JSON.parse(stored ?? '{}');
  const kept = Object.entries(before).filter(([name]) => !reset.includes(name));
  return [before, { ...Object.fromEntries(kept), ...present(set ?? {}) } as Settings];
}

function saveSettings(tx: Transaction, row: TopicRow): void {
  demand(
    [row.shuffler, row.analyzer].some((settings) => !settings || JSON.parse(settings).development),
    `A node that both shuffled and analyzed ${quote(row.name)} could tell who sent what. ` +
      'Run the two apart, or set development: true to try things out',
  );
  saveTopic(tx, row);
  tx.notify(notices.topics);
}
