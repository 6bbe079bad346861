import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { backup } from '../../dist/operations/backup.js';
import { copy } from '../../dist/operations/copy.js';
import { ManualClock } from '../support/clock.js';
import { insert, KiB, MiB, noise, sha256 } from '../support/content.js';
import { failure } from '../support/helpers.js';
import { startProxy } from '../support/proxy.js';
import { startS3 } from '../support/s3-server.js';
import { has, PostgresPlace, SqlitePlace } from '../support/targets.js';
import { storageOf } from '../support/whole-node.js';

describe.skipIf(!has.s3 || !has.postgres)('on PostgreSQL and S3', () => {
  let s3;
  beforeAll(async () => {
    s3 = await startS3();
  }, 120_000);
  afterAll(() => s3?.remove());

  function newPlace(settings) {
    const [place, prefix] = [new PostgresPlace(), `${randomUUID()}/packs`];
    Object.assign(place.options, { blobs: `s3://test/${prefix}/`, s3: { ...s3.settings, ...settings } });
    place.packs = async () => {
      const { Contents = [] } = await s3.client.listObjectsV2({ Bucket: 'test', Prefix: `${prefix}/` });
      return Contents.filter(({ Key }) => !Key.includes('waybill-store'));
    };
    return place;
  }

  test('a folder is copied here, and from here is backed up and copied to a folder', async () => {
    const [first, place, saved, last] = [new SqlitePlace(), newPlace(), new SqlitePlace(), new SqlitePlace()];
    const waybill = await first.open();
    const { id } = await waybill.blobs.put(noise(1, MiB));
    await waybill.close();

    await copy(storageOf(first), storageOf(place));
    await backup(storageOf(place), storageOf(saved));
    await copy(storageOf(place), storageOf(last));
    for (const each of [place, saved, last]) {
      expect(sha256(await (await each.open({ thread: false })).blobs.bytes(id))).toBe(sha256(noise(1, MiB)));
    }
  });

  test('what one machine puts, another reads, and collection returns the space', async () => {
    const place = newPlace();
    const [one, other] = [await place.open(), await place.open()];
    const bytes = noise(1, 10 * MiB);
    const edited = insert(bytes, MiB, 'more').subarray(0, 3 * MiB);
    const [old, { id, newBytes }] = [await one.blobs.put(bytes), await other.blobs.put(edited)];
    expect(newBytes).toBeLessThan(500 * KiB);
    expect(await other.blobs.bytes(old.id, { start: 9 * MiB, end: 9 * MiB + 9 })).toEqual(
      bytes.subarray(9 * MiB, 9 * MiB + 10),
    );

    other.queue('jobs').work(async ({ files }) => sha256(await files.scan.bytes()));
    const queue = one.queue('jobs');
    expect(await queue.waitForResult(await queue.add(1, { files: { scan: { id } } }))).toBe(sha256(edited));

    await one.blobs.delete(old.id);
    await one.blobs.gc();
    await expect.poll(async () => (await place.packs()).reduce((sum, { Size }) => sum + Size, 0)).toBe(3 * MiB);
    expect(sha256(await other.blobs.bytes(id))).toBe(sha256(edited));
  });

  test('a changed, cut or missing object is named, and healed by a put', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    const bytes = noise(2, MiB);
    const { id } = await blobs.put(bytes);
    const overwrite = (Body) => (object) => s3.client.putObject({ ...object, Body });
    for (const damage of [overwrite(noise(3, MiB)), overwrite('x'), (object) => s3.client.deleteObject(object)]) {
      await blobs.gc();
      for (const { Key } of await place.packs()) await damage({ Bucket: 'test', Key });
      await expect(blobs.bytes(id)).rejects.toEqual(failure('DAMAGED', new RegExp(id)));
      expect((await blobs.verify()).damaged).toEqual([id]);
      await blobs.put(bytes);
      expect(sha256(await blobs.bytes(id))).toBe(sha256(bytes));
    }
  });

  test('an outage is no damage, and a put that it fails leaves no lasting garbage', async () => {
    let cutting;
    const { port } = await startProxy(s3.port, (_, direction) => (direction === cutting ? 'cut' : undefined));
    const place = newPlace({ endpoint: `http://127.0.0.1:${port}` });
    const { blobs } = await place.open({ busyTimeout: 2000 });
    const { id } = await blobs.put(Buffer.from('kept'));

    // The store takes each pack, but its reply is lost.
    cutting = 'down';
    await expect(blobs.put(Buffer.from('lost'))).rejects.toEqual(failure('UNAVAILABLE', /s3:\/\/test/));
    await expect(blobs.verify()).rejects.toEqual(failure('UNAVAILABLE'));
    cutting = undefined;
    await (await place.open({ clock: new ManualClock(Date.now() + 120_000) })).blobs.gc();
    expect(await Array.fromAsync(blobs.list())).toMatchObject([{ id }]);
    expect(await place.packs()).toMatchObject([{ Size: 4 }]);
    expect((await blobs.verify()).damaged).toEqual([]);
  });

  test('wrong credentials are named', async () => {
    const { blobs } = await newPlace({ credentials: { accessKeyId: 'test-key', secretAccessKey: 'wrong' } }).open();
    await expect(blobs.put(Buffer.from('x'))).rejects.toEqual(failure('STORAGE_FAILED', /credentials/));
  });
});
