import { readFileSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { blobChecks } from '../../dist/blobs/checks.js';
import { decode, decodeStrictly, encode } from '../../dist/blobs/format/codecs.js';
import { KiB, noise, packsOf, sha256 } from '../support/content.js';
import { assertProperty, attempt, damage, damaged } from '../support/properties.js';
import { SqlitePlace } from '../support/targets.js';

/** One that compresses, or one that doesn't. */
const chunk = fc
  .tuple(fc.boolean(), fc.oneof(fc.nat(40), fc.nat(80 * KiB)))
  .map(([plain, size]) => (plain ? Buffer.alloc(size + 1, `text ${size}`) : noise(size, size + 1)));
const chunks = fc.array(chunk, { minLength: 1, maxLength: 5 });

function parcelOf(contents) {
  const startOf = (index) => Buffer.concat(contents.slice(0, index)).length;
  const spans = contents.map((bytes, index) => ({ id: sha256(bytes), size: bytes.length, start: startOf(index) }));
  return encode(Buffer.concat(contents), spans);
}

/** Undefined for each chunk that is refused. */
const hashesIn = ({ data, chunks }) =>
  chunks.map((each) => {
    const bytes = Buffer.alloc(each.size);
    return decode(data, each, bytes) ? sha256(bytes) : undefined;
  });

test("encoded chunks never grow, pass a server's checks, and decode to what they were", async () => {
  await assertProperty(
    fc.property(chunks, (contents) => {
      const parcel = parcelOf(contents);
      blobChecks.Parcel(parcel);
      for (const each of parcel.chunks) blobChecks.EncodedChunk(each);
      expect(hashesIn(parcel)).toEqual(contents.map(sha256));
    }),
  );
});

test('with its data or its list damaged, a chunk decodes to its own bytes or not at all', async () => {
  const slip = fc.record({ codec: fc.nat(2), start: fc.nat(100), length: fc.nat(100) }, { requiredKeys: [] });
  await assertProperty(
    fc.property(chunks, damage, slip, (contents, harm, wrong) => {
      const { data, chunks } = parcelOf(contents);
      const hashes = hashesIn({ data: damaged(data, harm), chunks: chunks.with(0, { ...chunks[0], ...wrong }) });
      for (const [index, hash] of hashes.entries()) expect([undefined, sha256(contents[index])]).toContain(hash);
    }),
  );
});

test('only a large chunk that compresses well is sealed, and its seal fits no other bytes or id', () => {
  const contents = [Buffer.alloc(40 * KiB, 'a'), Buffer.alloc(40 * KiB, 'b'), Buffer.alloc(KiB), noise(1, 40 * KiB)];
  const { data, chunks } = parcelOf(contents);
  expect(chunks.map(({ seal }) => seal !== undefined)).toEqual([true, true, false, false]);

  const [a, b] = chunks;
  const mixed = [a, { ...b, id: a.id }, { ...a, start: b.start }];
  expect(hashesIn({ data, chunks: mixed })).toEqual([a.id, undefined, undefined]);
});

test('a seal made over the wrong content fails a strict decoding', () => {
  const [bytes, size] = [Buffer.alloc(40 * KiB, 'a'), 40 * KiB];
  const { data, chunks } = encode(bytes, [{ id: sha256('another'), size, start: 0 }]);
  expect(chunks[0].seal).toBeDefined();
  expect(decodeStrictly(data, chunks[0], Buffer.alloc(size))).toBe(false);
});

test('any range of a blob whose pack is damaged is read exactly, or refused as DAMAGED', async () => {
  const place = new SqlitePlace();
  const { blobs } = await place.open({ thread: false });
  const content = Buffer.concat([noise(1, 150 * KiB), Buffer.from(noise(2, 100 * KiB).toString('hex'))]);
  const { id } = await blobs.put(content);
  const [path] = packsOf(place);
  const pack = readFileSync(path);
  const position = fc.nat(content.length - 1);

  const outcomes = new Set();
  await assertProperty(
    fc.property(damage, fc.tuple(position, position), async (harm, ends) => {
      const [start, end] = ends.toSorted((a, b) => a - b);
      writeFileSync(path, damaged(pack, harm));
      const { value, error } = await attempt(() => blobs.bytes(id, { start, end }));
      if (value) expect(sha256(value)).toBe(sha256(content.subarray(start, end + 1)));
      outcomes.add(error?.code ?? 'read');
    }),
    80,
  );
  expect([...outcomes].sort()).toEqual(['DAMAGED', 'read']);
});
