import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { chunkBytes, cut } from '../../dist/blobs/format/chunker.js';
import { decodeRecipe, encodeRecipe, place } from '../../dist/blobs/format/recipe.js';
import { open } from '../../dist/index.js';
import { KiB, MiB, noise } from '../support/content.js';
import { assertProperty } from '../support/properties.js';

test('the format is frozen: known content has known cuts and a known id', async () => {
  const bytes = noise('frozen', 300 * KiB);
  expect(cut(bytes, true)).toEqual([37986, 53817, 66456, 74045, 74896]);
  const waybill = await open(':memory:', { thread: false });
  expect((await waybill.blobs.put(bytes)).id).toBe('bf6f8349246c5d7f2c16cf743b54c079823751d46cafac360292f66dbf8347f3');
  expect((await waybill.blobs.put(Buffer.alloc(0))).id).toMatch(/^e3b0c44298fc1c14/);
  await waybill.close();
});

test('cuts do not depend on where the input was split, and keep to their bounds', async () => {
  const parts = fc.array(fc.tuple(fc.boolean(), fc.nat(400 * KiB)), { maxLength: 6 });
  await assertProperty(
    fc.property(parts, fc.nat(2 * MiB), (shape, split) => {
      const bytes = Buffer.concat(shape.map(([zero, size], n) => (zero ? Buffer.alloc(size) : noise(n + size, size))));
      const whole = cut(bytes, true);
      const first = cut(bytes.subarray(0, split), false);
      const taken = first.reduce((sum, size) => sum + size, 0);
      expect([...first, ...cut(bytes.subarray(taken), true)]).toEqual(whole);
      expect(whole.reduce((sum, size) => sum + size, 0)).toBe(bytes.length);
      expect(
        whole.filter((size, n) => size > chunkBytes.max || (size < chunkBytes.min && n < whole.length - 1)),
      ).toEqual([]);
    }),
  );
});

test('a recipe reads back as it was written', async () => {
  const id = fc.uint8Array({ minLength: 32, maxLength: 32 }).map((bytes) => Buffer.from(bytes).toString('hex'));
  const chunks = fc.array(fc.record({ id, size: fc.integer({ min: 1, max: chunkBytes.max }) }));
  await assertProperty(
    fc.property(
      chunks,
      fc.maxSafeNat().map((n) => n % 2 ** 42),
      (given, offset) => {
        expect(decodeRecipe({ offset, recipe: encodeRecipe(given) })).toEqual(place(given, offset));
      },
    ),
  );
});
