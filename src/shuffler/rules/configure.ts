import type { Transaction } from '../../db/transaction.js';
import { demand, WaybillError } from '../../support/errors.js';
import { quote } from '../../support/names.js';
import { present } from '../../support/options.js';
import type { AnalyzerSettings, ShufflerSettings } from '../messages.js';
import { notices } from '../notices.js';
import { checkAnalyzerSettings, checkShufflerSettings, withDefaults } from '../settings.js';
import type { TopicRow } from '../tables.js';
import { lockTopic, saveTopic } from './topics.js';

interface Change<Settings> {
  topic: string;
  set?: Settings;
  reset: string[];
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
