import * as fc from 'fast-check';
import pg from 'pg';
import { expect, inject, onTestFinished, test } from 'vitest';
import { encodeArray, encodeValue } from '../../dist/db/postgres/arrays.js';
import { assertProperty, textFrom } from '../support/properties.js';
import { has } from '../support/targets.js';

const text = textFrom([...'"\\,{} \n\'é😀', 'NULL'], 5).filter((each) => !each.includes('\0'));
const bytes = fc.uint8Array().map((each) => Buffer.from(each));

test.skipIf(!has.postgres)('PostgreSQL reads each array, binary or text, as the items that were given', async () => {
  const client = new pg.Client(inject('postgresUrl'));
  await client.connect();
  onTestFinished(() => client.end());
  const itemsOf = async (type, array) =>
    (await client.query(`select unnest($1::${type}[]) as item`, [array])).rows.map(({ item }) => item);

  const lists = [fc.option(text), fc.option(bytes), text, fc.maxSafeInteger()].map((item) => fc.array(item));
  await assertProperty(
    fc.property(...lists, async (texts, buffers, names, numbers) => {
      expect(await itemsOf('text', encodeArray('text', texts))).toEqual(texts);
      expect(await itemsOf('bytea', encodeArray('bytes', buffers))).toEqual(buffers);
      expect(await itemsOf('text', encodeValue(names))).toEqual(names);
      expect(await itemsOf('int8', encodeValue(numbers))).toEqual(numbers.map(String));
    }),
    100,
  );
});
