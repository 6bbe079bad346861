import { crc32 } from 'node:zlib';
import type { BulkSession, Lines, Table } from '../db/bulk.js';
import { WaybillError } from '../support/errors.js';
import { startStage, type Watch } from './watch.js';

/** The number of some rows, and a checksum of them that doesn't depend on their order. */
class Tally {
  rows = 0;
  sum = 0;

  add(lines: string[]): void {
    this.rows += lines.length;
    for (const line of lines) this.sum = (this.sum + crc32(line)) >>> 0;
  }
}

/** Copies whole tables, then reads them back and compares. Gives the number of rows. */
export async function copyRows(from: BulkSession, to: BulkSession, tables: Table[], watch: Watch): Promise<number> {
  const total = await countRows(from, tables);
  const copied = startStage(watch, { name: 'rows', unit: 'rows', total });
  const sent = new Map(tables.map((table) => [table, new Tally()]));
  for (const [table, tally] of sent) {
    async function* tallied(): Lines {
      for await (const lines of from.readTable(table)) {
        tally.add(lines);
        copied(lines.length);
        yield lines;
      }
    }
    await to.fillTable(table, tallied(), await from.lastNumber(table));
  }

  const compared = startStage(watch, { name: 'comparing', unit: 'rows', total });
  for (const [table, { rows, sum }] of sent) {
    const stored = new Tally();
    for await (const lines of to.readTable(table)) {
      stored.add(lines);
      compared(lines.length);
    }
    if (stored.rows === rows && stored.sum === sum) continue;
    throw differenceError(`${table.name} has ${stored.rows} rows that are not the same as the source's ${rows}`);
  }
  return total;
}

export async function countRows(session: BulkSession, tables: Table[]): Promise<number> {
  let rows = 0;
  for (const table of tables) rows += await session.count(table);
  return rows;
}

export function differenceError(difference: string): WaybillError {
  return new WaybillError(
    'STORAGE_FAILED',
    `The copy differs from its source: ${difference}. It was undone. Check the target's disk, and whatever else writes there.`,
  );
}
