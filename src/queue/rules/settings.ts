import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { foreverMs } from '../../support/duration.js';
import type { ConfigureRequest, QueueSettings, RunSettings } from '../messages.js';
import { statement } from '../tables.js';
import { topics } from '../topics.js';

const hourMs = 3_600_000;

type WithoutDefault = 'timeoutMs' | 'sticky' | 'globalConcurrency' | 'rateLimit' | 'keyRateLimit';

export type Settings = Required<Omit<QueueSettings, WithoutDefault>> &
  Pick<QueueSettings, WithoutDefault> &
  Pick<RunSettings, 'trace'> & {
    /** The job came over a link, with its inputs' results. */
    carriesInputs?: boolean;
  };

export const defaultSettings: Readonly<Settings> = {
  attempts: 5,
  backoffDelayMs: 5000,
  backoffFactor: 4,
  backoffMaxMs: hourMs,
  keepDoneMs: 24 * hourMs,
  keepCancelledMs: 7 * 24 * hourMs,
  keepDeadMs: foreverMs,
  loneLosses: 3,
  paused: false,
};

/** `base` with a queue's or a job's stored settings laid over it. */
export function overlay(base: Settings, stored: string | null | undefined): Settings {
  return stored ? { ...base, ...JSON.parse(stored) } : base;
}

/** Whether a claim must do more than take the next jobs. */
export function isSpecial(settings: QueueSettings): boolean {
  return Boolean(settings.paused || settings.sticky || hasLimits(settings));
}

export function hasLimits({ globalConcurrency, rateLimit, keyRateLimit }: QueueSettings): boolean {
  return (globalConcurrency ?? rateLimit ?? keyRateLimit) !== undefined;
}

type Named = Params<{ name: string }>;

const selectOne = statement((db, $: Named) => db.selectFrom('queues').select('settings').where('name', '=', $.name));
const selectAll = statement((db) => db.selectFrom('queues').select(['name', 'settings']));

/** The update changes nothing, but it locks the row and returns it. */
const lockOrCreate = statement((db, $: Named) =>
  db
    .insertInto('queues')
    .values({ name: $.name, settings: '{}' })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ name: $.name }))
    .returning('settings'),
);

const updateOne = statement((db, $: Params<{ name: string; settings: string; special: number }>) =>
  db.updateTable('queues').set({ settings: $.settings, special: $.special }).where('name', '=', $.name),
);

export async function settingsOf(tx: Transaction, queue: string): Promise<Settings> {
  return overlay(defaultSettings, (await tx.first(selectOne, { name: queue }))?.settings);
}

/** The settings of every queue that has been configured. */
export async function allSettings(tx: Transaction): Promise<Map<string, Settings>> {
  const rows = await tx.all(selectAll, {});
  return new Map(rows.map(({ name, settings }) => [name, overlay(defaultSettings, settings)]));
}

export async function configure(tx: Transaction, { queue, set = {}, reset }: ConfigureRequest): Promise<void> {
  const stored = await tx.first(lockOrCreate, { name: queue });
  const settings = JSON.parse(stored?.settings ?? '{}');
  // Once set it stays, as false, so that upkeep goes on freeing the jobs that were routed.
  const neutral = settings.sticky === undefined ? {} : { sticky: false };
  for (const name of reset) delete settings[name];
  for (const [name, value] of Object.entries(set)) if (value !== undefined) settings[name] = value;
  tx.run(updateOne, {
    name: queue,
    settings: JSON.stringify({ ...neutral, ...settings }),
    special: Number(isSpecial(settings)),
  });
  if (!settings.paused) tx.notify(topics.ready(queue));
  tx.notify(topics.ended(queue));
}
