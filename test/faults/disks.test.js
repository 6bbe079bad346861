import { chownSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MiB, noise, packBytes } from '../support/content.js';
import { countsOf, failure, range } from '../support/helpers.js';
import { startPostgres } from '../support/postgres-server.js';
import { start, startActor } from '../support/processes.js';
import { mountSmallDisk } from '../support/small-disk.js';
import { has, PostgresPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

async function ownServer() {
  const server = await startPostgres();
  onTestFinished(server.remove);
  return server;
}

async function expectToOutlastFullDisk(place, freeSpace) {
  const queue = await place.queue();
  const payload = 'x'.repeat(50_000);
  const acknowledged = [];
  const fill = async () => {
    for (const _ of range(1000)) acknowledged.push(await queue.add(payload));
  };
  await expect(fill()).rejects.toEqual(failure('DISK_FULL', /Free some space/));
  expect(await countsOf(queue)).toEqual({ waiting: acknowledged.length });

  queue.work((job) => job.data, { concurrency: 4 });
  await expect.poll(() => place.errors.map(({ code }) => code)).toContain('DISK_FULL');
  freeSpace();
  acknowledged.push(await queue.add(payload));
  await queue.drained();
  expect(await countsOf(queue)).toEqual({ done: acknowledged.length });
}

describe.skipIf(!has.mount)('a full disk gives a clear error, and work goes on once space is back', () => {
  test('on SQLite', async () => {
    const disk = temporaryFolder();
    const freeSpace = mountSmallDisk(disk);
    await expectToOutlastFullDisk(new SqlitePlace(join(disk, 'data')), freeSpace);
  });

  test.skipIf(!has.postgres)('on PostgreSQL', async () => {
    const server = await ownServer();
    const disk = join(dirname(server.data), 'disk');
    mkdirSync(disk);
    const freeSpace = mountSmallDisk(disk);
    const { uid, gid } = statSync(server.data);
    chownSync(disk, uid, gid);

    const place = new PostgresPlace(server.url);
    const sql = await place.connect();
    await sql(`create tablespace small location '${disk}'`);
    await sql('alter role postgres set default_tablespace = small');
    await expectToOutlastFullDisk(place, freeSpace);
  });
});

test('events, a watch and a campaign outlast a database that takes no writes, and report it', async () => {
  const place = new SqlitePlace();
  const waybill = await place.open({ thread: false, busyTimeout: 50, lease: '1h' });
  const { state, elections } = waybill;
  const queue = waybill.queue('jobs');
  const [events, watch] = [queue.events()[Symbol.asyncIterator](), state.watch('**')];
  await queue.add(1);
  await events.next();

  const resume = await place.stall();
  const waits = Promise.all([events.next(), watch.next(), elections.campaign('boss')]);
  await Promise.race([waits, sleep(1000)]);
  expect(place.errors).toEqual([failure('DATABASE_LOCKED')]);
  await resume();
  const [id] = await Promise.all([queue.add(2), state.put('key', 1)]);
  expect(await waits).toMatchObject([{ value: { id } }, { value: { key: 'key' } }, { election: 'boss' }]);
});

test.skipIf(!has.mount)('a put that fills the disk leaves no half blob, and its space comes back', async () => {
  const disk = temporaryFolder();
  mountSmallDisk(disk)();
  const place = new SqlitePlace(join(disk, 'data'));
  const { blobs } = await place.open();
  const kept = await blobs.put(noise(1, 8 * MiB));
  await expect(blobs.put(noise(2, 30 * MiB))).rejects.toEqual(failure('DISK_FULL', /Free some space/));
  await expect(
    blobs.saveTo(kept.id, join(disk, 'copy')).then(() => blobs.saveTo(kept.id, join(disk, 'copy'))),
  ).rejects.toEqual(failure('DISK_FULL'));
  rmSync(join(disk, 'copy'), { force: true });
  await blobs.gc();
  expect([await Array.fromAsync(blobs.list()), packBytes(place), readdirSync(disk)]).toMatchObject([
    [{ id: kept.id }],
    8 * MiB,
    ['data'],
  ]);
});

describe.skipIf(!has.strace)('syncs', () => {
  const syncs = 'fsync,fdatasync';

  test('on SQLite, a failed sync is a clear error and no acknowledgement, and work goes on', async () => {
    const place = new SqlitePlace();
    const script = async ({ waybill, queue, say }) => {
      for (let n = 0; n < 60; n++) {
        await queue.add(n).then(
          (id) => say('acknowledged', id),
          (error) => say('refused', [error.code, error.message]),
        );
      }
      await waybill.close();
    };
    const inject = `inject=${syncs}:error=EIO:when=30..39`;
    const under = ['strace', '-f', '--seccomp-bpf', '-o', '/dev/null', '-e', `trace=${syncs}`, '-e', inject];
    const actor = startActor(place, script, { under });
    expect(await actor.exited).toMatchObject({ code: 0 });

    expect(actor.said('refused').length).toBeGreaterThan(4);
    expect(actor.said('refused')[0]).toEqual(['STORAGE_FAILED', expect.stringMatching(/disk I\/O error.*FSYNC/)]);
    expect(actor.stdout.trim().split('\n').at(-1)).toMatch(/acknowledged/);
    expect(await countsOf(await place.queue())).toEqual({ waiting: actor.said('acknowledged').length });
  });

  test.skipIf(!has.postgres)('on PostgreSQL, a failed sync is no acknowledgement, and work goes on', async () => {
    const server = await ownServer();
    const place = new PostgresPlace(server.url);
    const queue = await place.queue({ busyTimeout: 1000 });
    const before = await queue.add('before');

    const pids = server.pids();
    const inject = `inject=${syncs}:error=EIO`;
    const tracer = start('strace', ['-f', '-o', '/dev/null', '-e', `trace=${syncs}`, '-e', inject, '-p', pids.join()]);
    await expect.poll(() => tracer.stderr.match(/attach/g)?.length).toBeGreaterThanOrEqual(pids.length);

    await expect(queue.add('during')).rejects.toEqual(failure(expect.stringMatching(/STORAGE_FAILED|UNAVAILABLE/)));
    tracer.kill('SIGINT');
    await tracer.exited;
    await server.stop().catch(() => {});
    await server.start();

    queue.work((job) => job.data);
    expect(await queue.waitForResult(before)).toBe('before');
  });
});
