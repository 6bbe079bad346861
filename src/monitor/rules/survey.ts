import type { Transaction } from '../../db/transaction.js';
import { carriedBy, isConnected, isOutbound, selectLinks } from '../../links/rules/records.js';
import type { LinkRow } from '../../links/tables.js';
import { toCounts } from '../../queue/rules/counts.js';
import { oldestWaiting } from '../../queue/rules/measure.js';
import { allSettings } from '../../queue/rules/settings.js';
import { type Caller, canSee } from '../../support/service.js';
import type { SurveyResponse } from '../messages.js';
import { spans } from '../spans.js';
import { liveAttendance } from './attendance.js';
import { readHistories } from './history.js';
import { takeReadings } from './levels.js';

const lately = { ...spans['2h'], steps: 15 };

const sentBy = (links: LinkRow[]) =>
  new Set(links.flatMap((link) => carriedBy(link)[isOutbound(link) ? 'forward' : 'pull']));

/** Covers each queue that holds a job, has been configured, is worked, or has been busy lately. */
export async function survey(tx: Transaction, caller: Caller): Promise<SurveyResponse> {
  const [readings, settings, attendance, pointsOf, links] = await Promise.all([
    takeReadings(tx),
    allSettings(tx),
    liveAttendance(tx),
    readHistories(tx, lately),
    tx.all(selectLinks, {}),
  ]);
  const relayed = sentBy(links);
  const reached = sentBy(links.filter((link) => isConnected(link, tx.now)));
  const readingOf = new Map(readings.map((reading) => [reading.queue, reading]));
  const worked = Map.groupBy(
    attendance.flatMap(({ queues }) => queues),
    (queue) => queue,
  );

  async function healthOf(name: string) {
    const reading = readingOf.get(name);
    const counts = reading?.counts ?? toCounts([]);
    const points = reading ? pointsOf(reading) : Array(lately.steps).fill({ done: 0, backlog: 0 });
    return {
      name,
      paused: settings.get(name)?.paused ?? false,
      counts,
      relayed: relayed.has(name),
      cutOff: relayed.has(name) && !reached.has(name),
      processes: worked.get(name)?.length ?? 0,
      oldestWaitingMs: counts.waiting > 0 ? tx.now - (await oldestWaiting(tx, name)) : 0,
      doneByMinute: points.map(({ done }) => done),
      backlogByMinute: points.map(({ backlog }) => backlog),
    };
  }

  const names = [...new Set([...readingOf.keys(), ...settings.keys(), ...worked.keys()])];
  const queues = await Promise.all(
    names
      .filter((name) => canSee(caller, name))
      .sort()
      .map(healthOf),
  );
  return {
    now: tx.now,
    queues: queues.filter(
      ({ name, counts, processes, doneByMinute }) =>
        settings.has(name) || [processes, ...Object.values(counts), ...doneByMinute].some(Boolean),
    ),
  };
}
