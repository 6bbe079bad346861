import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jobsOf, range } from '../support/helpers.js';
import { mountSmallDisk } from '../support/small-disk.js';
import { has, SqlitePlace, temporaryFolder } from '../support/targets.js';

const mebibyte = 1024 * 1024;

test.each([true, false])("the log stays bounded and pruned jobs' space is reused, with thread: %s", async (thread) => {
  const place = new SqlitePlace();
  const queue = await place.queue({ thread });
  await queue.configure({ keep: { done: 0 } });
  const sql = await place.connect();
  const pages = [];
  let largestLog = 0;

  for (const _ of range(4)) {
    for (const _ of range(60)) {
      await queue.addMany(jobsOf(Array(300).fill('x'.repeat(900))));
      largestLog = Math.max(largestLog, statSync(`${place.file}-wal`).size);
    }
    const worker = queue.work(() => {}, { concurrency: 64 });
    await queue.drained();
    await worker.close();
    await expect.poll(async () => (await queue.counts()).done).toBe(0);
    pages.push((await sql('pragma page_count'))[0].page_count);
  }

  // Over 200 MiB went through the log.
  expect(largestLog).toBeLessThan(80 * mebibyte);
  expect(pages[3]).toBeLessThan(pages[0] * 1.1);
});

test.skipIf(!has.mount)('pages that a long read keeps in the log are counted once against the disk', async () => {
  const disk = temporaryFolder();
  mountSmallDisk(disk)();
  const place = new SqlitePlace(join(disk, 'data'));
  const queue = await place.queue();
  const sql = await place.connect();
  await sql('begin');
  await sql('select count(*) from jobs');
  // In the log and then in the file, these take 18 of its 24 MiB.
  for (const _ of range(9)) await queue.add(new Uint8Array(mebibyte));
  expect((await queue.counts()).waiting).toBe(9);
});
