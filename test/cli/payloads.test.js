import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson } from '../../dist/cli/json-text.js';
import { readPayloads } from '../../dist/cli/payloads.js';
import { inPieces } from '../support/content.js';
import { assertProperty, attempt, damage, damaged, jsonValue, textFrom } from '../support/properties.js';

const read = async (bytes, format, pieceBytes) =>
  (await Array.fromAsync(readPayloads(inPieces(Buffer.from(bytes), pieceBytes), format)))
    .flat()
    .map(({ data }) => data);

const pieceBytes = fc.constantFrom(1, 2, 7, 65_536);
const objects = fc.array(
  jsonValue.map((value) => ({ value })),
  { minLength: 1, maxLength: 3 },
);
const layouts = {
  'JSON Lines': (values) => values.map((value) => JSON.stringify(value)).join('\n'),
  'an array on one line': (values) => JSON.stringify(values),
  'an indented array': (values) => JSON.stringify(values, null, '\t'),
  'indented objects': (values) => values.map((value) => JSON.stringify(value, null, 2)).join('\n'),
};
const layout = fc.constantFrom(...Object.keys(layouts));

test('every layout of JSON gives its values, with any line ends and wherever the chunks are cut', async () => {
  const saving = fc.tuple(fc.constantFrom('', '\ufeff'), fc.constantFrom('\n', '\r\n', '\r', '\n\n'), fc.boolean());
  await assertProperty(
    fc.property(objects, layout, saving, pieceBytes, async (values, name, [mark, lineEnd, ended], size) => {
      const text = `${mark}${layouts[name](values)}${ended ? '\n' : ''}`.replaceAll('\n', lineEnd);
      expect(await read(text, 'json', size)).toEqual(values);
    }),
  );
});

test('damaged JSON is refused with its line, or gives the same values however it arrives', async () => {
  await assertProperty(
    fc.property(objects, layout, damage, pieceBytes, async (values, name, harm, size) => {
      const bytes = damaged(Buffer.from(layouts[name](values)), harm);
      const [whole, cut] = [
        await attempt(() => read(bytes, 'json', 1e6)),
        await attempt(() => read(bytes, 'json', size)),
      ];
      expect(cut.value).toEqual(whole.value);
      if (cut.error) expect(cut.error.message).toMatch(/^(Line|Item) \d+/);
    }),
  );
});

test('plain text gives its lines, or its pieces between NULs, exactly', async () => {
  const text = textFrom([...'a é😀\r\n\n\0']).filter((each) => !each.includes('\ufeff'));
  await assertProperty(
    fc.property(text, pieceBytes, async (given, size) => {
      expect(await read(given, 'null', size)).toEqual(given.split('\0').filter(Boolean));
      const lines = given.split(/[\r\n]/).filter((line) => line.trim());
      expect((await attempt(() => read(given, 'lines', size))).value).toEqual(given.includes('\0') ? undefined : lines);
    }),
  );
});

test('an integer is kept to its last digit or refused, and the same digits in quotes are always kept', async () => {
  await assertProperty(
    fc.property(fc.bigInt(-(2n ** 66n), 2n ** 66n), fc.nat(14), textFrom([...'"\\1']), (large, shift, before) => {
      const digits = String(large >> BigInt(shift));
      const { value } = attempt(() => parseJson(`[${JSON.stringify(before)},${digits}]`, 'It', ''));
      if (value) expect(String(value[1])).toBe(digits);
      else expect(Number.isSafeInteger(Number(digits))).toBe(false);
      expect(parseJson(JSON.stringify(before + digits), 'It', '')).toBe(before + digits);
    }),
  );
});

test('a payload of millions of escapes is searched for long integers like any other', () => {
  const text = `["${'\\n'.repeat(7e6)}",12345678901234567890]`;
  expect(attempt(() => parseJson(text, 'It', '')).error.message).toMatch(/too long to keep exactly/);
});
