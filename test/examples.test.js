import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { range } from './support/helpers.js';
import { root, start } from './support/processes.js';
import { has, ServedPlace, SqlitePlace, temporaryFolder } from './support/targets.js';

test('the checksum example resumes after a kill, and counts every file once', async () => {
  const folder = temporaryFolder();
  for (const n of range(6000)) writeFileSync(join(folder, `${n}.txt`), `content ${n % 5000}`);
  const place = new SqlitePlace();
  const env = { ...process.env, WAYBILL_URL: place.url };
  const run = () => start(process.execPath, ['examples/checksum-folder.js', folder], { cwd: root, env });
  const waybill = await place.open();

  const first = run();
  await expect.poll(async () => (await waybill.queues())[0]?.counts.done, { interval: 2 }).toBeGreaterThan(0);
  first.kill();
  await first.exited;

  const { code, stdout } = await run().exited;
  expect(stdout).toMatch(/Resuming .*: [1-9]\d* files were done already/);
  expect(stdout).toMatch(/6000\/6000 files\n\nChecksummed 6000 files.*\n1000 are copies/);
  expect(code).toBe(0);
});

test('the story runs from an offline scan to a counted report, and later scans cost little', async () => {
  const { code, stdout, stderr } = await start(process.execPath, ['examples/field-site.js', '10'], { cwd: root })
    .exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(
    /sent 10,\d{3} kB.\n {2}Worker (\w+) read 10000000 bytes, and loaded.*(sent \d\d? kB.\n {2}Worker \1 read 10000000 bytes, and had.*){2}/s,
  );
  expect(stdout).toMatch(/scan 3 is done.\nThe vendor has counted 3 scans as ok/);
});

test.skipIf(!has.python)('the Python worker completes and fails jobs', async () => {
  const place = await ServedPlace.start();
  const env = { ...process.env, WAYBILL_TOKEN: await place.tokenFor('python', { work: ['text/*'] }) };
  start('python3', ['examples/worker.py', 'text/words', place.server.httpUrl], { cwd: root, env });
  const queue = place.node.queue('text/words');

  expect(await queue.waitForResult(await queue.add({ text: 'one two três' }))).toEqual({ words: 3 });
  const bad = await queue.add({}, { attempts: 1 });
  await queue.drained();
  expect((await queue.get(bad)).error).toMatchObject({ name: 'KeyError', message: "'text'" });
});
