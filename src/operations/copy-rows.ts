import { crc32 } from 'node:zlib';
import type { Lines, Table } from '../db/bulk.js';
import type { Storage } from '../db/storage.js';
import { WaybillError } from '../support/errors.js';
import { type ProgressOptions, startStage } from './progress.js';

/** The number of some rows, and a checksum of them that doesn't depend on their order. */
class Tally {
  rows = 0;
  sum = 0;

  add(lines: string[]): void {
    this.rows += lines.length;
    for (const line of lines) this.sum = (this.sum + crc32(line)) >>> 0;
  }
}

/** Copies whole tables, and gives the number of rows. With `compare` it then reads them back. */
export async function copyRows(
  from: Storage,
  to: Storage,
  tables: Table[],
  compare: boolean,
  progress: ProgressOptions,
) {
  const total = await from.countRows(tables);
  const copied = startStage(progress, { name: 'rows', unit: 'rows', total });
  const sent = new Map(tables.map((table) => [table, new Tally()]));
  for (const [table, tally] of sent) {
    async function* tallied(): Lines {
      for await (const lines of from.sessionOf(table).readTable(table)) {
        if (compare) tally.add(lines);
        copied(lines.length);
        yield lines;
      }
    }
    await to.sessionOf(table).fillTable(table, tallied(), await from.sessionOf(table).lastNumber(table));
  }
  if (compare) await compareRows(to, sent, startStage(progress, { name: 'comparing', unit: 'rows', total }));
  return total;
}

async function compareRows(copy: Storage, sent: Map<Table, Tally>, compared: (rows: number) => void) {
  for (const [table, { rows, sum }] of sent) {
    const stored = new Tally();
    for await (const lines of copy.sessionOf(table).readTable(table)) {
      stored.add(lines);
      compared(lines.length);
    }
    if (stored.rows === rows && stored.sum === sum) continue;
    throw differenceError(`${table.name} has ${stored.rows} rows that are not the same as the source's ${rows}`);
  }
}

export function differenceError(difference: string): WaybillError {
  return new WaybillError(
    'STORAGE_FAILED',
    `The copy differs from its source: ${difference}. It was undone. Check the target's disk, and whatever else writes there.`,
  );
}
