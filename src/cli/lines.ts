import { WaybillError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { checkSize } from '../support/payload.js';

export interface Line {
  /** Counts from 1. */
  number: number;
  text: string;
}

/** A carriage return at the end of a chunk may be half of a CRLF, so it waits for the next. */
const lineEnd = /\r\n|\n|\r(?!$)/;

/** Splits UTF-8 into lines, or into pieces ended by NUL, a chunk at a time. A byte order mark is dropped. */
export async function* readLines(source: AsyncIterable<Buffer>, byNul: boolean): AsyncIterable<Line[]> {
  const utf8 = new TextDecoder('utf-8', { fatal: true });
  let number = 0;

  // Splitting comes first, on one character a byte, so that bad UTF-8 has a line to its name.
  const decode = (bytes: string): Line => {
    number++;
    try {
      return { number, text: /[\x80-\xff]/.test(bytes) ? utf8.decode(Buffer.from(bytes, 'latin1')) : bytes };
    } catch {
      throw new WaybillError('INVALID_PAYLOAD', `Line ${number} is not UTF-8 text. Save the input as UTF-8.`);
    }
  };

  let unended = '';
  let heldReturn = '';
  for await (const chunk of source) {
    const text = heldReturn + chunk.toString('latin1');
    heldReturn = !byNul && text.endsWith('\r') ? '\r' : '';
    const pieces = text.split(byNul ? '\0' : lineEnd);
    const last = (pieces.pop() as string).slice(0, heldReturn ? -1 : undefined);
    if (pieces.length > 0) {
      pieces[0] = unended + pieces[0];
      unended = '';
      yield pieces.map(decode);
    }
    unended += last;
    checkSize(unended.length, `Line ${number + 1}`, limits.maxBytesPerAdd);
  }
  if (unended) yield [decode(unended)];
}
