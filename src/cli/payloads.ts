import { WaybillError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { checkSize, encodePayload, weightOf } from '../support/payload.js';
import { isJson, parseDocument, parseJson } from './json-text.js';
import { type Line, readLines } from './lines.js';

export type Format = 'json' | 'lines' | 'null';

/** One job's payload, and where it stands in the input. */
export interface Entry {
  data: unknown;
  weight: number;
  unit: 'Line' | 'Item';
  number: number;
}

const jsonHint = 'Give one JSON value a line, or one JSON array, or pass --lines for plain text.';

/** Reads and checks payloads, a chunk at a time. Blank lines are skipped. */
export async function* readPayloads(source: AsyncIterable<Buffer>, format: Format): AsyncIterable<Entry[]> {
  const chunks = readLines(source, format === 'null');
  if (format === 'json') return yield* readJson(chunks);
  for await (const lines of chunks) {
    if (format === 'null')
      yield lines.filter(({ text }) => text).map(({ text, number }) => entry(text, 'Item', number));
    else yield lines.filter(hasText).map(toPlainEntry);
  }
}

/** Input that opens with `[` is held back until it is clear whether it is one array, or lines of them. */
async function* readJson(chunks: AsyncIterable<Line[]>): AsyncIterable<Entry[]> {
  let shape: 'undecided' | 'lines' | 'array' | 'objects' = 'undecided';
  let held: Line[] = [];
  let heldLength = 0;

  for await (const lines of chunks) {
    for (const line of lines.filter(hasText)) {
      held.push(line);
      heldLength += line.text.length;
    }
    const [first, second] = held;
    if (shape === 'undecided' && first) {
      if (first.text.trimEnd() === '{') shape = 'objects';
      else if (!first.text.trimStart().startsWith('[')) shape = 'lines';
      else if (second) shape = isJson(first.text) ? 'lines' : 'array';
    }
    if (shape === 'lines') {
      yield held.map(({ text, number }) => entry(parseJson(text, `Line ${number}`, jsonHint), 'Line', number));
      held = [];
    } else if (shape === 'objects') {
      yield takeObjects(held);
      heldLength = held.reduce((sum, { text }) => sum + text.length, 0);
      checkSize(heldLength, `The object at line ${held[0]?.number}`, limits.maxBytesPerAdd);
    } else checkSize(heldLength, 'The JSON array, unlike JSON Lines, is read whole. It', limits.maxBytesPerAdd);
  }
  if (held.length === 0) return;
  if (shape === 'objects') yield [toObjectEntry(held)];
  else yield (parseDocument(held) as unknown[]).map((data, index) => entry(data, 'Item', index + 1));
}

/** Removes the whole objects from `lines`. As jq and editors lay them out, each ends with an unindented brace. */
function takeObjects(lines: Line[]): Entry[] {
  const ends = lines.flatMap(({ text }, index) => (text.trimEnd() === '}' ? [index + 1] : []));
  const entries = ends.map((end, index) => toObjectEntry(lines.slice(ends[index - 1], end)));
  lines.splice(0, ends.at(-1) ?? 0);
  return entries;
}

/** It goes by its last line, which is how far the input has then been stored. */
function toObjectEntry(lines: Line[]): Entry {
  return entry(parseDocument(lines), 'Line', (lines.at(-1) as Line).number);
}

function hasText({ text }: Line): boolean {
  return text.trim() !== '';
}

function toPlainEntry({ text, number }: Line): Entry {
  if (!text.includes('\0')) return entry(text, 'Line', number);
  throw new WaybillError(
    'INVALID_PAYLOAD',
    `Line ${number} holds a NUL. Pass -0 if that separates the jobs; if the input is UTF-16, save it as UTF-8.`,
  );
}

function entry(data: unknown, unit: Entry['unit'], number: number): Entry {
  return { data, weight: weightOf(encodePayload(data, `${unit} ${number}`)), unit, number };
}
