import { stream } from './client.js';
import type { ValueCount } from './messages.js';

/** A topic of free-form values can have any number of counts. */
export const maxCounts = 50_000;

/** A topic's counts from a day on, oldest first. Past `maxCounts`, the rest is left unread. */
export async function countReports(topic: string, from: string): Promise<ValueCount[]> {
  const counts: ValueCount[] = [];
  for await (const { items } of stream<{ items: ValueCount[] }>('api/waybill.v1.Analyzer/ListCounts', {
    topic,
    from,
  })) {
    if (counts.push(...items) >= maxCounts) break;
  }
  return counts;
}
