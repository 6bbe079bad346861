import { chmodSync, createReadStream, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { open } from '../../dist/index.js';
import { inPieces, insert, KiB, MiB, noise, packBytes, packsOf, sha256, tablesInUse } from '../support/content.js';
import { failure, range } from '../support/helpers.js';
import { has, onEachTarget, PostgresPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

onEachTarget((newPlace) => {
  test('the same bytes give the same id however they are fed in, and read back in every way', async () => {
    const { blobs } = await newPlace().open();
    const folder = temporaryFolder();
    const [path, copy] = [join(folder, 'file'), join(folder, 'copy')];
    for (const size of [0, 1, 64 * KiB, 64 * KiB + 1, 8 * MiB, 9 * MiB + 7]) {
      const bytes = noise(size, size);
      writeFileSync(path, bytes);
      const first = await blobs.put(bytes);
      expect(first).toEqual({ id: expect.stringMatching(/^[0-9a-f]{64}$/), size, newBytes: size });

      const others = [{ path }, createReadStream(path), inPieces(bytes, 70_001), new Blob([bytes]), first];
      for (const source of others) expect(await blobs.put(source)).toEqual({ ...first, newBytes: 0 });

      await blobs.saveTo(first.id, copy);
      const read = [await blobs.bytes(first.id), await buffer(blobs.stream(first.id)), readFileSync(copy)];
      expect(read.map(sha256)).toEqual(range(3).map(() => sha256(bytes)));
    }
  });

  test('a new version costs only what changed, and the index leads both ways', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    const bytes = noise(1, 10 * MiB);
    const progress = [];
    const old = await blobs.put(bytes, { name: 'dump', onProgress: (each) => progress.push(each) });
    expect(progress.at(-1)).toEqual({ bytes: 10 * MiB, total: 10 * MiB });
    const edited = insert(bytes, 3 * MiB, 'more');
    const { id, newBytes } = await blobs.put(edited, { name: 'dump' });
    expect(newBytes).toBeLessThan(400 * KiB);
    expect(packBytes(place)).toBe(10 * MiB + newBytes);

    const chunks = await Array.fromAsync(blobs.chunks('dump'));
    expect(sha256(Buffer.concat(chunks.map(({ offset, size }) => edited.subarray(offset, offset + size))))).toBe(
      sha256(edited),
    );
    for (const { id, offset, size } of chunks) expect(id).toBe(sha256(edited.subarray(offset, offset + size)));
    const { id: chunk, offset, size } = chunks.at(-1);
    expect(await Array.fromAsync(blobs.holders(chunk))).toEqual([
      { blobId: old.id, offset: offset - 4, size },
      { blobId: id, offset, size },
    ]);
    await blobs.delete(old.id);
    expect(await blobs.locate(chunk)).toEqual({ blobId: id, offset, size });
    expect(await blobs.locate('0'.repeat(64))).toBeUndefined();
  });

  test('a name points to its latest blob, and a blob has its times', async () => {
    const { blobs } = await newPlace().open();
    const one = await blobs.put(Buffer.from('one'), { name: 'notes/today' });
    const two = await blobs.put(Buffer.from('two'), { name: 'notes/today' });
    await blobs.put(two, { name: 'latest' });
    expect(await blobs.stat(one.id.toUpperCase())).toMatchObject({ size: 3, names: [], accessedAt: undefined });
    const record = await blobs.stat('notes/today');
    expect(record).toMatchObject({ id: two.id, names: ['latest', 'notes/today'] });
    expect(record.referencedAt >= record.createdAt).toBe(true);
    expect(`${await blobs.bytes('latest')}`).toBe('two');
    await expect.poll(async () => (await blobs.stat(two.id)).accessedAt).toBeInstanceOf(Date);

    expect(await blobs.delete('latest')).toBe(true);
    expect([await blobs.stat(two.id), await blobs.stat('notes/today')]).toEqual([undefined, undefined]);
    const calls = [blobs.delete(two.id), blobs.bytes('latest'), buffer(blobs.stream(two.id)), blobs.put(two)];
    await Promise.all(calls.map((call) => expect(call).rejects.toEqual(failure('NOT_FOUND'))));
  });

  test('a range is read as fs.createReadStream reads it, and needs only its own chunks', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    const bytes = noise(2, 17 * MiB);
    const { id } = await blobs.put(bytes);
    const ranges = [
      [0, 0],
      [5, 70_000],
      [8 * MiB - 1, 8 * MiB],
      [MiB, 17 * MiB - 2],
      [17 * MiB - 1],
      [17 * MiB, 20 * MiB],
    ];
    for (const [start, end] of ranges) {
      expect(sha256(await buffer(blobs.stream(id, { start, end })))).toBe(
        sha256(bytes.subarray(start, (end ?? Infinity) + 1)),
      );
    }

    const holdsStart = (path) => readFileSync(path).subarray(0, 64).equals(bytes.subarray(0, 64));
    for (const path of packsOf(place)) writeFileSync(path, holdsStart(path) ? bytes.subarray(0, 256 * KiB) : '');
    expect(await blobs.bytes(id, { start: 10, end: 19 })).toEqual(bytes.subarray(10, 20));
  });

  test('many small blobs share packs, and are listed in pages', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    const stored = await Promise.all(
      range(1200).map((n) => blobs.put(Buffer.from(`file ${Math.floor((n * 11) / 12)}`))),
    );
    expect(stored.filter(({ newBytes }) => newBytes > 0)).toHaveLength(1100);
    expect(packsOf(place).length).toBeLessThan(5);
    expect((await Array.fromAsync(blobs.list())).map(({ id }) => id)).toEqual(
      [...new Set(stored.map(({ id }) => id))].sort(),
    );
    expect(`${await blobs.bytes(stored[1199].id)}`).toBe('file 1099');
  });

  test('a failing source leaves nothing, and saveTo leaves the whole file or what was there', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    async function* failing() {
      yield noise(3, 9 * MiB);
      throw new Error('the scanner jammed');
    }
    const folder = temporaryFolder();
    await expect(blobs.put(Readable.from(failing()))).rejects.toEqual(failure('FILE_FAILED', /scanner jammed/));
    await expect(blobs.put({ path: join(folder, 'none') })).rejects.toEqual(failure('FILE_FAILED', /ENOENT/));
    await expect(blobs.put({ path: folder })).rejects.toEqual(failure('FILE_FAILED', /EISDIR/));
    expect(await Array.fromAsync(blobs.list())).toEqual([]);
    await blobs.gc();
    expect([packsOf(place), await tablesInUse(place)]).toEqual([[], []]);

    const path = join(folder, 'file');
    writeFileSync(path, 'before');
    chmodSync(path, 0o660);
    const { id } = await blobs.put(noise(4, 9 * MiB));
    const stop = new AbortController();
    const saving = blobs.saveTo(id, path, { signal: stop.signal, onProgress: () => stop.abort() });
    await expect(saving).rejects.toEqual(failure('ABORTED'));
    await expect(blobs.saveTo(id, folder)).rejects.toEqual(failure('FILE_FAILED', /not a plain file/));
    expect([readdirSync(folder), readFileSync(path, 'utf8')]).toEqual([['file'], 'before']);
    await blobs.saveTo(id, path);
    expect(statSync(path)).toMatchObject({ size: 9 * MiB, mode: 0o100660 });
  });
});

test('a blob over 4 GiB of zeros takes a few bytes, and reads back past that mark', async () => {
  const place = new SqlitePlace();
  const { blobs } = await place.open();
  const zeros = Buffer.alloc(64 * MiB);
  async function* huge() {
    for (const _ of range(64)) yield zeros;
    yield 'the end';
  }
  const { id, size } = await blobs.put(huge());
  expect(size).toBe(2 ** 32 + 7);
  expect(packBytes(place)).toBeLessThan(KiB);
  expect(`${await blobs.bytes(id, { start: 2 ** 32 - 2 })}`).toBe('\0\0the end');
  await expect(blobs.bytes(id)).rejects.toEqual(failure('TOO_LARGE', /stream\(\)/));
}, 120_000);

test('bad input is refused with its cause', async () => {
  const { blobs } = await new SqlitePlace().open();
  const invalid = (message) => failure('INVALID_ARGUMENT', message);
  await expect(blobs.put('./scan.tif')).rejects.toEqual(invalid(/For a file write \{ path \}/));
  await expect(blobs.put(Readable.from([{}]))).rejects.toEqual(invalid(/bytes or text/));
  await expect(blobs.put(Buffer.alloc(1), { name: 'a'.repeat(64) })).rejects.toEqual(invalid(/not like an id/));
  for (const stream of [Readable.from(['x']), new Blob(['x']).stream(), inPieces(Buffer.from('x'), 1)]) {
    await blobs.put(stream);
    await expect(blobs.put(stream)).rejects.toEqual(invalid(/only once/));
  }
  await expect(blobs.bytes('x', { start: 2, end: 1 })).rejects.toEqual(invalid(/start is after end/));
  await expect(blobs.stat({ id: 'x' })).rejects.toEqual(invalid(/id or its name/));
  await expect(open(':memory:', { blobs: 'gs://bucket' })).rejects.toEqual(invalid(/s3:\/\/bucket/));
});

test('close finishes a save that is under way, and gives up on a stream that has stalled', async () => {
  const waybill = await new SqlitePlace().open();
  const { id } = await waybill.blobs.put(noise(1, 20 * MiB));
  const path = join(temporaryFolder(), 'copy');
  const calls = Promise.allSettled([waybill.blobs.saveTo(id, path), waybill.blobs.put(new PassThrough())]);
  await waybill.close({ grace: 0 });
  expect(await calls).toMatchObject([{ status: 'fulfilled' }, { reason: failure('CLOSED') }]);
  expect(statSync(path).size).toBe(20 * MiB);
});

describe.skipIf(!has.postgres)('on PostgreSQL', () => {
  test('several processes can put the same small content at once', async () => {
    const place = new PostgresPlace();
    const clients = await Promise.all(range(3).map(() => place.open({ busyTimeout: '5s' })));
    const putOften = async ({ blobs }) => {
      for (const _ of range(20)) await blobs.put(Buffer.from('same'));
    };
    await Promise.all([...clients, ...clients].map(putOften));
    expect(await Array.fromAsync(clients[0].blobs.list())).toHaveLength(1);
  });

  test('a shared folder that has gone is not made again', async () => {
    const place = new PostgresPlace();
    const { blobs } = await place.open();
    await blobs.put(Buffer.from('x'));
    rmSync(place.packFolder, { recursive: true });
    await expect(blobs.put(Buffer.from('y'))).rejects.toEqual(failure('INVALID_ARGUMENT', /somewhere other than/));
  });

  test('with no place for blobs, the first use says so', async () => {
    const waybill = await new PostgresPlace().open({ blobs: undefined });
    const refusal = failure('INVALID_ARGUMENT', /every machine can reach/);
    await expect(waybill.blobs.put(Buffer.from('x'))).rejects.toEqual(refusal);
    await expect(waybill.queue('jobs').add(1, { files: { a: noise(1, MiB) } })).rejects.toEqual(refusal);
  });

  test('a process that is given another place than the rest is refused', async () => {
    const place = new PostgresPlace();
    await (await place.open()).blobs.put(Buffer.from('x'));
    const astray = await place.open({ blobs: temporaryFolder() });
    await expect(astray.blobs.put(Buffer.from('y'))).rejects.toEqual(
      failure('INVALID_ARGUMENT', /somewhere other than/),
    );
  });
});
