import { once } from 'node:events';
import { messageOf } from '../support/errors.js';

/** Control codes, and the marks that reorder text. */
const unsafe = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const maxTableRows = 10_000;
const maxCellLength = 50;

const escapeCode = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Stored text, made safe to show on one line. JSON stays valid, and means the same. */
export function printable(text: string): string {
  return text.replace(unsafe, escapeCode);
}

/** Like `printable`, but keeps line breaks. */
export function printableLines(text: string): string {
  return text.replace(/\r\n/g, '\n').replace(unsafe, (code) => (code === '\n' ? code : escapeCode(code)));
}

/** Whatever the text, its line breaks are the only control codes that get through. */
export async function print(text: string): Promise<void> {
  if (!process.stdout.write(`${printableLines(text)}\n`)) await once(process.stdout, 'drain');
}

/** Takes the cursor back over a progress bar. */
export const clearLine = process.stderr.isTTY ? '\r\x1b[K' : '';

export function warn(trouble: unknown): void {
  process.stderr.write(`${clearLine}waybill: ${printableLines(messageOf(trouble))}\n`);
}

/** Bytes are shown as `{ "base64": … }`. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value, (_, field) =>
    field instanceof Uint8Array ? { base64: Buffer.from(field).toString('base64') } : field,
  );
  return printable(json);
}

export function shorten(cell: string): string {
  return cell.length > maxCellLength ? `${cell.slice(0, maxCellLength - 1)}…` : cell;
}

/** Text is set to the left and numbers to the right. */
export function table(header: string[], rows: (string | number)[][]): string {
  const cells = [header, ...rows].map((row) => row.map((cell) => printable(cell.toLocaleString('en-US'))));
  const widths = header.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const pad = (cell: string, column: number) =>
    typeof rows[0]?.[column] === 'number' ? cell.padStart(widths[column] ?? 0) : cell.padEnd(widths[column] ?? 0);
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** One item a line, so that any number of them can be printed. */
async function printJsonArray(items: AsyncIterable<unknown>): Promise<void> {
  let pending = '[';
  for await (const item of items) {
    await print(pending === '[' ? pending : `${pending},`);
    pending = toJson(item);
  }
  await print(pending === '[' ? '[]' : `${pending}\n]`);
}

/** As JSON, or as a table. A long list is printed as several tables, so that it need not fit in memory. */
export async function printList<Item>(
  { json }: { json?: boolean },
  items: AsyncIterable<Item>,
  header: string[],
  toRow: (item: Item) => (string | number)[],
  none: string,
): Promise<void> {
  if (json) return printJsonArray(items);
  let rows: (string | number)[][] = [];
  for await (const item of items) {
    if (rows.length === maxTableRows) {
      await print(`${table(header, rows)}\n`);
      rows = [];
    }
    rows.push(toRow(item));
  }
  await print(rows.length > 0 ? table(header, rows) : none);
}

export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
