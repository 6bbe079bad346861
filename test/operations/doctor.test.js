import { chmodSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { judgeFileSystem } from '../../dist/db/sqlite/file-systems.js';
import { flagsOf, runInline } from '../support/commands.js';
import { flipBit, noise, packsOf } from '../support/content.js';
import { linkTo, SkewedClock } from '../support/links.js';
import { startPostgres } from '../support/postgres-server.js';
import { mountSmallDisk } from '../support/small-disk.js';
import { has, onEachDatabase, PostgresPlace, ServedPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

const inline = { thread: false };

/** What doctor has found, by check, with each finding as one line. */
async function doctor(place, ...flags) {
  const { code, stdout } = await runInline([...flagsOf(place), 'doctor', '--json', ...flags]);
  const { findings, problems } = JSON.parse(stdout);
  expect(code).toBe(problems > 0 ? 1 : 0);
  const found = {};
  for (const { check, level, message, remedy } of findings) {
    expect(remedy === undefined).toBe(['ok', 'skipped'].includes(level));
    found[check] = `${found[check] ?? ''}${level}: ${message} ${remedy ?? ''}\n`;
  }
  return found;
}

onEachDatabase((newPlace) => {
  test('a sound node passes, and then a changed byte, a lost store and a lost index are found', async () => {
    const place = newPlace();
    const { id } = await (await place.open(inline)).blobs.put(noise(1, 100));
    const sound = await doctor(place);
    for (const check of ['clock', 'integrity', 'links', 'blobs']) expect(sound[check]).toMatch(/^ok/);

    flipBit(packsOf(place)[0], 0);
    expect((await doctor(place, '--quick')).blobs).toMatch(/^ok.*not read/);
    expect((await doctor(place)).blobs).toMatch(`problem: 1 of 1 are damaged: ${id}`);
    renameSync(place.packFolder, `${place.packFolder}-away`);
    expect((await doctor(place, '--quick')).blobs).toMatch(/^problem.*missing or empty/);

    await (await place.connect())('drop index jobs_ready');
    expect(await doctor(place)).toMatchObject({ integrity: expect.stringMatching(/^problem.*jobs_ready/) });
  });

  test('a write from the future shows that the clock is or was wrong', async () => {
    const place = newPlace();
    await (await place.queue({ clock: new SkewedClock(3_600_000) })).add(1);
    expect((await doctor(place, '--quick')).clock).toMatch(/^warning.*NTP/);
  });
});

test('a damaged file is found, and is not opened for upkeep', async () => {
  const place = new SqlitePlace();
  const waybill = await place.open(inline);
  await waybill.queue('jobs').add(noise(1, 1_000_000));
  await waybill.close();

  flipBit(place.file, 8192 * 150);
  const found = await doctor(place);
  expect(found.integrity).toMatch(/^problem: The database is damaged.*restore a backup/);
  expect(found.blobs).toMatch(/^skipped/);
  writeFileSync(place.file, noise(1, 9000));
  expect((await doctor(place)).integrity).toMatch(/^problem.*not a database.*restore a backup/);
});

test('a link that is down is a warning, and one that is refused is a problem, also through a server', async () => {
  const [hub, site] = [await ServedPlace.start(undefined, {}, inline), await ServedPlace.start(undefined, {}, inline)];
  const link = await linkTo(site.node, hub);
  await link.synced();
  expect(await doctor(site)).toMatchObject({
    links: expect.stringMatching(/^ok: Every link/),
    disk: expect.stringMatching(/^skipped/),
  });

  await link.close();
  await expect
    .poll(async () => (await doctor(hub.behind, '--quick')).links)
    .toMatch(/^warning: The link from admin is down/);
  await (await linkTo(site.node, hub, { token: 'wrong' })).synced().catch(() => {});
  expect((await doctor(site, '--quick')).links).toMatch(/^problem.*valid token/);
});

test.skipIf(!has.mount)('a disk that is nearly full, in memory and open to all is named for each', async () => {
  const disk = temporaryFolder();
  mountSmallDisk(disk);
  const place = new SqlitePlace(join(disk, 'data'));
  await place.open(inline);
  chmodSync(place.url, 0o755);
  chmodSync(place.file, 0o644);

  const { disk: space, settings } = await doctor(place, '--quick');
  expect(space).toMatch(/^problem.* MiB free, of 24 MiB.*Free some space/);
  expect(settings).toMatch(/^problem.*in memory \(tmpfs\).*\nwarning.*chmod 700/);
});

test('NFS and SMB are unsafe under SQLite, and ext4 is not', () => {
  const levels = [0x6969, 0xfe534d42, 0xef53].map((type) => judgeFileSystem('/data', type)?.level);
  expect(levels).toEqual(['problem', 'problem', undefined]);
});

describe.skipIf(!has.postgres)('on a PostgreSQL of its own', () => {
  test('settings that can lose data are named, and so is a server that is down', async () => {
    const off = ['fsync', 'full_page_writes', 'synchronous_commit', 'autovacuum'];
    const server = await startPostgres(Object.fromEntries(off.map((setting) => [setting, 'off'])));
    onTestFinished(server.remove);
    const place = new PostgresPlace(server.url);
    await (await place.open(inline)).close();
    await (await place.connect())('alter table jobs set unlogged');

    const { settings } = await doctor(place, '--quick');
    for (const setting of off) expect(settings).toMatch(`alter system set ${setting} = on`);
    expect(settings).toMatch(/^problem: PostgreSQL has fsync off.*problem: The table jobs is unlogged/s);
    await server.stop();
    expect((await doctor(place)).integrity).toMatch(/^problem: PostgreSQL can't be reached/);
  });
});
