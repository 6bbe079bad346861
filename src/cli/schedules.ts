import type { ScheduleOptions } from '../index.js';
import { unknownScheduleError } from '../queue/errors.js';
import { formatDuration } from '../support/duration.js';
import { type RunFlags, toRunOptions } from './commands/run-flags.js';
import { parseJson } from './json-text.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { print, table, toJson } from './terminal.js';

type SetFlags = SharedFlags & RunFlags & Omit<ScheduleOptions, keyof RunFlags>;

export async function set(queue: string, name: string, json: string | undefined, flags: SetFlags): Promise<void> {
  const { cron, timezone, every, missed, overlap, jitter } = flags;
  const data =
    json === undefined ? null : parseJson(json, 'The payload', `Put text in double quotes, as in '"hello"'.`);
  const stored = await withWaybill(flags, { thread: false }, (waybill) =>
    waybill
      .queue(queue)
      .schedule(name, { cron, timezone, every, missed, overlap, jitter, data, ...toRunOptions(flags) }),
  );
  return print(
    flags.json ? toJson({ name, ...stored }) : `Scheduled ${name}. Its next job is at ${stored.nextAt.toISOString()}.`,
  );
}

export async function list(queue: string, flags: SharedFlags): Promise<void> {
  const schedules = await withWaybill(flags, briefly, (waybill) => waybill.queue(queue).schedules());
  if (flags.json) return print(toJson(schedules));
  const rows = schedules.map(({ name, cron, timezone, every, nextAt }) => [
    name,
    cron === undefined ? `every ${formatDuration(every as number)}` : `${cron} (${timezone})`,
    nextAt?.toISOString() ?? 'never',
  ]);
  return print(rows.length > 0 ? table(['name', 'when', 'next'], rows) : 'No schedules.');
}

export async function remove(queue: string, name: string, flags: SharedFlags): Promise<void> {
  if (!(await withWaybill(flags, briefly, (waybill) => waybill.queue(queue).unschedule(name)))) {
    throw unknownScheduleError(queue, name);
  }
  return print(flags.json ? toJson({ removed: name }) : `Removed ${name}.`);
}
