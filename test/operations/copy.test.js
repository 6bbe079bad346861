import { existsSync, rmSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { copy } from '../../dist/operations/copy.js';
import { PackMover } from '../../dist/operations/pack-mover.js';
import { runInline } from '../support/commands.js';
import { noise, packsOf } from '../support/content.js';
import { failure } from '../support/helpers.js';
import { has, onEachDatabase, PostgresPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';
import { populate, storageOf, survey } from '../support/whole-node.js';

const inline = { thread: false };
const copyOf = (from, to, watch) => copy(storageOf(from), storageOf(to), watch);

async function withOpen(place, use) {
  const waybill = await place.open(inline);
  const result = await use(waybill);
  await waybill.close();
  return result;
}

async function stoppedNode(place = new SqlitePlace()) {
  await withOpen(place, (waybill) => waybill.queue('jobs').add('only', { files: { scan: noise(1, 100) } }));
  return place;
}

const isVacant = (place) =>
  expect(place.open({ ...inline, migrate: false, create: false })).rejects.toEqual(failure('NOT_FOUND'));

onEachDatabase((newPlace) => {
  test('a source that is open anywhere is refused, even if it is idle', async () => {
    const [from, to] = [await stoppedNode(newPlace()), new SqlitePlace()];
    const waybill = await from.open();
    await expect
      .poll(() => copyOf(from, new SqlitePlace()).catch((error) => error))
      .toEqual(failure('DATABASE_LOCKED', /Stop/));

    await waybill.close();
    expect((await copyOf(from, to)).packs).toBe(1);
  });

  test('a target that is not empty is refused, and keeps what it has', async () => {
    const [from, to] = [await stoppedNode(), newPlace()];
    await withOpen(to, ({ state }) => state.put('mine', 1));
    await expect(copyOf(from, to)).rejects.toEqual(failure('ALREADY_EXISTS', /not empty/));
    expect(await withOpen(to, ({ state }) => state.get('mine'))).toBe(1);
  });

  test('a copy that is stopped leaves nothing, and can be made again', async () => {
    const [from, to, stop] = [await stoppedNode(), newPlace(), new AbortController()];
    await withOpen(from, ({ blobs }) => blobs.put(noise(2, 100)));
    const watch = { onProgress: ({ name }) => name === 'blobs' && stop.abort(), signal: stop.signal };

    await expect(copyOf(from, to, watch)).rejects.toEqual(failure('ABORTED'));
    await isVacant(to);
    expect(packsOf(to)).toEqual([]);
    expect((await copyOf(from, to)).packs).toBe(2);
  });
});

test("another version's tables are not left behind unsaid", async () => {
  const [from, to] = [await stoppedNode(), new SqlitePlace()];
  new Database(from.file).exec("insert into migrations values ('later-1', 0, 0)").close();
  await expect(copyOf(from, to)).rejects.toEqual(failure('INCOMPATIBLE_DATABASE', /newer version/));
  expect(existsSync(to.url)).toBe(false);
});

test('the comparison finds a file that the disk has changed', async () => {
  const [from, to] = [await stoppedNode(), new SqlitePlace()];
  const handle = await open(packsOf(from)[0]);
  await handle.close();
  const { write } = Object.getPrototypeOf(handle);
  onTestFinished(() => vi.restoreAllMocks());
  vi.spyOn(Object.getPrototypeOf(handle), 'write').mockImplementation(function (bytes) {
    return write.call(this, Buffer.from(bytes).reverse());
  });
  await expect(copyOf(from, to)).rejects.toEqual(failure('STORAGE_FAILED', /differs.*pack/));
  await isVacant(to);
});

test('a folder can be restored with its files in a store of their own', async () => {
  const [from, to, blobs] = [await stoppedNode(), new SqlitePlace(), join(temporaryFolder(), 'shared')];
  expect((await runInline(['copy', from.url, to.url, '--blobs', blobs])).code).toBe(0);
  expect(await (await to.open({ ...inline, blobs })).blobs.verify()).toMatchObject({ blobs: 1, damaged: [] });
});

test('a copy of a source that has lost files does not say to use it', async () => {
  const from = await stoppedNode();
  rmSync(from.packFolder, { recursive: true });
  expect(await runInline(['copy', from.url, new SqlitePlace().url])).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/not whole.*1 chunk.*Keep the source/),
  });
});

describe.skipIf(!has.postgres)('with PostgreSQL', () => {
  test('everything goes there and back, and work goes on at each stop', async () => {
    const places = [new SqlitePlace(), new PostgresPlace(), new SqlitePlace()];
    await withOpen(places[0], populate);

    for (const [index, to] of places.slice(1).entries()) {
      const [from, stages] = [places[index], new Map()];
      const before = await withOpen(from, survey);
      await copyOf(from, to, { onProgress: ({ name, done, total }) => stages.set(name, done / total) });
      expect(Object.fromEntries(stages)).toEqual({ rows: 1, comparing: 1, blobs: 1 });

      await withOpen(to, async (waybill) => {
        expect(await survey(waybill)).toEqual(before);
        await waybill.queue('jobs').add(index, { files: { more: noise(index, 9) } });
        await waybill.state.put('site/more', index);
        expect((await waybill.blobs.verify()).damaged).toEqual([]);
      });
    }
  });

  test("a deleted row's number is not given again", async () => {
    const [first, second, third] = [await stoppedNode(), new PostgresPlace(), new SqlitePlace()];
    await withOpen(first, async ({ blobs }) => {
      await blobs.delete((await blobs.put(noise(2, 9))).id);
      await blobs.gc();
    });
    await copyOf(first, second);
    await copyOf(second, third);
    await withOpen(third, ({ blobs }) => blobs.put(noise(3, 9)));
    expect(await (await third.connect())('select seq from blobs order by seq')).toEqual([{ seq: 1 }, { seq: 3 }]);
  });

  test("an application's own tables in the schema are left alone", async () => {
    const [from, to] = [await stoppedNode(), new PostgresPlace()];
    const sql = await to.connect();
    await sql(`create schema ${to.options.schema}; create table orders as select 1 as id`);
    await copyOf(from, to);
    await copyOf(to, new SqlitePlace());
    expect(await sql('select id from orders')).toEqual([{ id: 1 }]);
  });

  test('the comparison finds a row that was changed on the way', async () => {
    const [from, to] = [await stoppedNode(), new PostgresPlace()];
    await withOpen(to, () => {});
    const sql = await to.connect();
    await sql(`create function spoil() returns trigger language plpgsql as $$ begin new.rank = 7; return new; end $$;
      create trigger spoil before insert on jobs for each row execute function spoil()`);
    await expect(copyOf(from, to)).rejects.toEqual(failure('STORAGE_FAILED', /differs.*jobs/));
    expect(await sql('select id from jobs')).toEqual([]);
  });

  test('a writer that comes during the copy undoes it', async () => {
    const [from, to] = [await stoppedNode(new PostgresPlace()), new SqlitePlace()];
    const [writer, watcher] = [await from.connect(), await from.connect()];
    let written;
    onTestFinished(() => vi.restoreAllMocks());
    vi.spyOn(PackMover.prototype, 'move').mockImplementation(async () => {
      written = writer('update jobs set rank = 1');
      await expect
        .poll(() => watcher("select 1 from pg_locks where not granted and relation = 'jobs'::regclass"))
        .toHaveLength(1);
    });
    await expect(copyOf(from, to)).rejects.toEqual(failure('DATABASE_LOCKED'));
    await written;
    await isVacant(to);
  });

  test('files need a store, which must be the right one for the source and a new one for the target', async () => {
    const [from, to] = [await stoppedNode(), new PostgresPlace()];
    const withBlobs = (place, blobs) => ({ url: place.url, options: { ...place.options, blobs } });
    await expect(copyOf(from, withBlobs(to))).rejects.toEqual(failure('INVALID_ARGUMENT', /--blobs/));
    await expect(copyOf(from, withBlobs(to, from.packFolder))).rejects.toEqual(failure('ALREADY_EXISTS'));
    await expect(copyOf(withBlobs(from, to.packFolder), to)).rejects.toEqual(
      failure('INVALID_ARGUMENT', /--from-blobs/),
    );
    await isVacant(to);
    expect(packsOf(from)).toHaveLength(1);
  });
});
