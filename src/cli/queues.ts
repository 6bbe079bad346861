import { jobStates, type QueueConfig, type QueueStats, type Waybill } from '../index.js';
import { parseJson } from './json-text.js';
import { onStopSignal } from './stop-signals.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { print, table, toJson } from './terminal.js';

/** Most queues never use these, so they get a column only when some job is in them. */
const rareStates: string[] = ['blocked', 'forwarded'];

export async function stats(name: string | undefined, flags: SharedFlags): Promise<void> {
  const queues = await withWaybill(flags, briefly, async (waybill) =>
    name === undefined ? waybill.queues() : [await statsOf(waybill, name)],
  );
  if (flags.json) return print(toJson(name === undefined ? queues : queues[0]));
  if (queues.length === 0) return print('There are no queues yet. `waybill add` makes one.');

  const states = jobStates.filter((state) => !rareStates.includes(state) || queues.some(({ counts }) => counts[state]));
  const rows = queues.map(({ name, paused, counts }) => [
    paused ? `${name} (paused)` : name,
    ...states.map((state) => counts[state]),
  ]);
  return print(table(['queue', ...states], rows));
}

export async function setPaused(action: 'pause' | 'resume', name: string, flags: SharedFlags): Promise<void> {
  await withWaybill(flags, briefly, (waybill) => waybill.queue(name)[action]());
  const paused = action === 'pause';
  return print(flags.json ? toJson({ name, paused }) : `${paused ? 'Paused' : 'Resumed'} ${name}.`);
}

export async function configure(name: string, json: string, flags: SharedFlags): Promise<void> {
  const config = parseJson(json, 'The settings', `Give one object, as in '{"attempts":3}'.`) as QueueConfig;
  await withWaybill(flags, { thread: false }, (waybill) => waybill.queue(name).configure(config));
  return print(flags.json ? toJson({ configured: name }) : `Configured ${name}.`);
}

export function events(name: string, flags: SharedFlags): Promise<void> {
  return withWaybill(flags, briefly, async (waybill) => {
    const events = waybill.queue(name).events();
    const stopListening = onStopSignal(events.close);
    try {
      for await (const event of events) {
        await print(flags.json ? toJson(event) : `${event.at.toISOString()}  ${event.id}  ${event.type}`);
      }
    } finally {
      stopListening();
    }
  });
}

async function statsOf(waybill: Waybill, name: string): Promise<QueueStats> {
  const queue = waybill.queue(name);
  return { name, paused: await queue.isPaused(), counts: await queue.counts() };
}
