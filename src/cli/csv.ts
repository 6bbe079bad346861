import { printable } from './terminal.js';

/** A spreadsheet runs a cell that starts with one of these, or with its full-width form, even after spaces. */
const formula = /^\s*[=+\-@＝＋－＠]/;

function toCell(field: string | number): string {
  if (typeof field === 'number') return String(field);
  // Where a semicolon is the separator, the text after one starts a cell too.
  const parts = printable(field).split(';');
  const text = parts.map((part) => (formula.test(part.replaceAll('"', '')) ? `'${part}` : part)).join(';');
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** One line, in which text stays text. */
export function csvLine(fields: (string | number)[]): string {
  return fields.map(toCell).join(',');
}
