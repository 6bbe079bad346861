import { createReadStream, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { MiB, noise, packsOf, sha256, tablesInUse } from '../support/content.js';
import { aborted, countsOf, failure, range } from '../support/helpers.js';
import { has, onEachTarget, PostgresPlace, temporaryFolder } from '../support/targets.js';

const text = (value) => Buffer.from(value);

onEachTarget((newPlace) => {
  test("a job's files reach its handler, and stay for as long as its record", async () => {
    const place = newPlace();
    const waybill = await place.open();
    const [{ blobs }, queue, folder] = [waybill, waybill.queue('jobs'), temporaryFolder()];
    const scan = noise(1, MiB);
    writeFileSync(join(folder, 'scan'), scan);
    const model = await blobs.put(text('model'));
    const id = await queue.add(1, {
      files: { scan: { path: join(folder, 'scan') }, model, ['__proto__']: text('odd') },
    });
    await blobs.delete(model.id);
    await blobs.gc();

    queue.work(async ({ files, attach }) => {
      await files.scan.saveTo(join(folder, 'copy'));
      await attach('thumb', text('draft'));
      await attach('thumb', text('thumb'));
      void attach('late', noise(2, MiB));
      await files.model.keep({ name: 'kept' });
      await expect(attach('scan', text('x'))).rejects.toEqual(failure('ALREADY_EXISTS'));
      return [Object.keys(files).sort(), files.scan.size, `${await files.model.bytes()}`];
    });
    expect(await queue.waitForResult(id)).toEqual([['__proto__', 'model', 'scan'], MiB, 'model']);
    expect(sha256(readFileSync(join(folder, 'copy')))).toBe(sha256(scan));
    const { files } = await queue.get(id);
    expect([`${await files.thumb.bytes()}`, files.late.size]).toEqual(['thumb', MiB]);
    expect(await blobs.delete(files.scan.id)).toBe(false);

    await queue.purge(id);
    expect(await Array.fromAsync(blobs.list())).toMatchObject([{ id: model.id, names: ['kept'] }]);
    await blobs.delete('kept');
    await blobs.gc();
    expect([packsOf(place), await tablesInUse(place)]).toEqual([[], []]);
  });

  test('files go with addMany, flows and debounce, and a job that is not stored keeps none', async () => {
    const waybill = await newPlace().open();
    const queue = waybill.queue('jobs');
    await queue.addMany(range(300).map((n) => ({ data: `many ${n}`, files: { f: text(`many ${n}`) } })));
    await waybill.addFlow([{ queue, data: 'flow', files: { f: text('flow') } }]);
    for (const data of ['first', 'last'])
      await queue.add(data, { files: { f: text(data) }, debounce: { id: 'd', delay: 0 } });
    for (const data of ['once', 'again']) await queue.add(data, { files: { f: text(data) }, dedupe: { id: 'd' } });

    const missing = createReadStream(join(temporaryFolder(), 'none'));
    const broken = [text('fine'), missing].map((f) => ({ data: 0, files: { f } }));
    await expect(queue.addMany(broken)).rejects.toEqual(failure('FILE_FAILED', /ENOENT/));
    await expect(queue.add(0, { files: { f: { id: '0'.repeat(64) } } })).rejects.toEqual(failure('NOT_FOUND'));
    expect(await Array.fromAsync(waybill.blobs.list())).toHaveLength(303);

    await queue.configure({ attempts: 1, keep: { done: 0 } });
    queue.work(async ({ data, files }) => expect(`${await files.f.bytes()}`).toBe(data) && null, { concurrency: 16 });
    await expect.poll(() => countsOf(queue)).toEqual({});
    expect(await Array.fromAsync(waybill.blobs.list())).toEqual([]);
  });

  test('a name that could lead elsewhere is refused, and so is an attachment to a job that was taken', async () => {
    const queue = await newPlace().queue();
    for (const name of ['../x', '/etc/x', 'a\\b', '..', '', 'a\0b']) {
      await expect(queue.add(1, { files: { [name]: text('x') } })).rejects.toEqual(
        failure('INVALID_ARGUMENT', /file name/),
      );
    }
    await expect(queue.add(1, { files: { a: './x' } })).rejects.toEqual(failure('INVALID_ARGUMENT', /\{ path \}/));
    await expect(queue.add(1, { files: [text('x')] })).rejects.toEqual(
      failure('INVALID_ARGUMENT', /names and sources/),
    );

    const [id, outcome] = [await queue.add(1), Promise.withResolvers()];
    queue.work(async (job) => {
      await queue.cancel(id);
      const refusal = await job.attach('stale', text('x')).catch((error) => error);
      await aborted(job.signal);
      outcome.resolve(refusal);
    });
    expect(await outcome.promise).toEqual(failure('LEASE_LOST'));
    expect((await queue.get(id)).files).toEqual({});
  });
});

test.skipIf(!has.postgres)('in an open transaction a job holds its files, and a rollback frees them', async () => {
  const place = new PostgresPlace();
  const waybill = await place.open();
  const tx = new pg.Client(place.url);
  await tx.connect();
  onTestFinished(() => tx.end());

  for (const end of ['rollback', 'commit']) {
    await tx.query('begin');
    const id = await waybill.queue('jobs').add(1, { files: { f: text(end) }, tx });
    await waybill.blobs.gc();
    await tx.query(end);
    await waybill.blobs.gc();
    if (end === 'rollback') expect(await tablesInUse(place)).toEqual([]);
    else expect(`${await (await waybill.queue('jobs').get(id)).files.f.bytes()}`).toBe('commit');
  }
});
