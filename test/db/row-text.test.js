import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { openBulk } from '../../dist/db/open-bulk.js';
import { rowText } from '../../dist/db/row-text.js';
import { sample } from '../support/properties.js';
import { has, PostgresPlace } from '../support/targets.js';
import { storageOf } from '../support/whole-node.js';

const table = { name: 'given', columns: ['text', 'integer', 'real', 'bytes'].map((type) => ({ name: type, type })) };
const { read, write } = rowText(table);

const character = fc.oneof(fc.constantFrom(...'\\Nx.\b\t\n\v\f\r\x01'), fc.string({ unit: 'grapheme', maxLength: 1 }));
const values = [
  fc.string({ unit: character }).filter((text) => !text.includes('\0')),
  fc.maxSafeInteger(),
  fc.double({ noNaN: true }).filter((number) => number !== 0),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
];
const rows = await sample(fc.tuple(...values.map((value) => fc.option(value))), 2000);

test('a row is read as it was written', () => {
  expect(rows.map((row) => read(write(row)))).toEqual(rows);
});

test.skipIf(!has.postgres)(
  'PostgreSQL takes a row as the same values, and gives it back as the same text',
  async () => {
    const place = new PostgresPlace();
    const sql = await place.connect();
    await sql(
      `create schema ${place.options.schema}; create table given (text text, integer int8, real float8, bytes bytea)`,
    );
    const session = await openBulk(storageOf(place).target, 'sole');
    onTestFinished(() => session.close());

    await session.fillTable(table, [rows.map(write)], 0);
    expect((await Array.fromAsync(session.readTable(table))).flat()).toEqual(rows.map(write));
    await session.commit();
    expect((await sql('select text, integer::float8, real, bytes from given')).map(Object.values)).toEqual(rows);
  },
);
