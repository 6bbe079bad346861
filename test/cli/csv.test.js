import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { csvLine } from '../../dist/cli/csv.js';
import { assertProperty, textFrom } from '../support/properties.js';

/** Reads a line by RFC 4180. */
function cellsOf(line) {
  const cells = [...`${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^",\r\n]*)),/gy)];
  expect(cells.map(([whole]) => whole).join('')).toBe(`${line},`);
  return cells.map(([, quoted, bare]) => bare ?? quoted.replaceAll('""', '"'));
}

const fieldsOf = (pieces) => fc.array(fc.oneof(textFrom(pieces, 6), fc.integer()), { minLength: 1, maxLength: 4 });

test('a reader of CSV gets each field back', async () => {
  const harmless = fieldsOf([...'a", ;é']).filter((fields) => !/[\p{C}=+\-@＝＋－＠]/u.test(fields.join('')));
  await assertProperty(
    fc.property(harmless, (fields) => void expect(cellsOf(csvLine(fields))).toEqual(fields.map(String))),
  );
});

test('no text becomes a formula or a second line, whether commas or semicolons divide the cells', async () => {
  await assertProperty(
    fc.property(fieldsOf([...'=+-@＝", ;\t\r\na']), (fields) => {
      const cells = cellsOf(csvLine(fields));
      expect(cells).toHaveLength(fields.length);
      const texts = cells.filter((_, index) => typeof fields[index] === 'string').flatMap((cell) => cell.split(';'));
      for (const text of texts) expect(text).not.toMatch(/^[\s"]*[=+\-@＝]|[\t\r\n]/);
    }),
    500,
  );
});
