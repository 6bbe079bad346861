import fc from 'fast-check';
import pg from 'pg';
import { to as copyTo } from 'pg-copy-streams';
import { expect, inject, onTestFinished, test } from 'vitest';
import { rowText } from '../../dist/db/row-text.js';
import { collect } from '../support/helpers.js';
import { has } from '../support/targets.js';

const { read, write } = rowText({ columns: ['text', 'integer', 'real', 'bytes'].map((type) => ({ type })) });

const character = fc.oneof(fc.constantFrom(...'\\Nx.\b\t\n\v\f\r\x01'), fc.string({ unit: 'grapheme', maxLength: 1 }));
const values = [
  fc.string({ unit: character }).filter((text) => !text.includes('\0')),
  fc.maxSafeInteger(),
  fc.oneof(
    fc.double({ noNaN: true, min: Number.MIN_VALUE }),
    fc.tuple(fc.integer(), fc.integer({ min: -15, max: 15 })).map(([digits, power]) => Number(`${digits}e${power}`)),
  ),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
];
const rows = fc.sample(fc.tuple(...values.map((value) => fc.option(value))), { seed: 1, numRuns: 2000 });

test('a row is read as it was written', () => {
  expect(rows.map((row) => read(write(row)))).toEqual(rows);
});

test.skipIf(!has.postgres)('a row is written as PostgreSQL writes it', async () => {
  const client = new pg.Client(inject('postgresUrl'));
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(
    'create temporary table given as select * from unnest($1::text[], $2::bigint[], $3::float8[], $4::bytea[])',
    values.map((_, column) => rows.map((row) => row[column])),
  );
  const text = Buffer.concat(await collect(client.query(copyTo('copy given to stdout')))).toString();
  expect(text.split('\n').slice(0, -1)).toEqual(rows.map(write));
});
