import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { flipBit, MiB, noise, packsOf, sha256 } from '../support/content.js';
import { cli, root, start } from '../support/processes.js';
import { has, SqlitePlace, temporaryFolder } from '../support/targets.js';

test('blobs put, get, ls, verify, rm and gc', async () => {
  const [place, folder] = [new SqlitePlace(), temporaryFolder()];
  const blobs = (...args) => cli(place, ['blobs', ...args]);
  writeFileSync(join(folder, 'scan'), noise(1, MiB));
  const id = (await blobs('put', join(folder, 'scan'), '--name', 'scan\x1b')).stdout.trim();
  const [pack] = packsOf(place);
  await cli(place, ['blobs', 'put', '-', '--name', 'note'], 'hello');

  await blobs('get', id, join(folder, 'copy'));
  expect(sha256(readFileSync(join(folder, 'copy')))).toBe(sha256(noise(1, MiB)));
  expect((await blobs('get', 'note')).stdout).toBe('hello');
  expect((await blobs('ls')).stdout).toMatch(new RegExp(`${id} +1,048,576 .* scan\\\\u001b`));

  flipBit(pack, 0);
  expect(await blobs('verify')).toMatchObject({ code: 1, stdout: expect.stringContaining(id) });
  expect((await blobs('rm', id)).code).toBe(0);
  expect(await blobs('rm', id)).toMatchObject({ code: 1, stderr: expect.stringMatching(/There is no blob/) });
  await blobs('gc');
  expect(packsOf(place)).not.toContain(pack);
});

test('add --file gives a command its files, and work --attach keeps what it makes', async () => {
  const [place, path] = [new SqlitePlace(), join(temporaryFolder(), 'in.txt')];
  writeFileSync(path, 'quiet');
  const id = (await cli(place, ['add', 'jobs', '1', '--file', path, '--file', `again=${path}`])).stdout.trim();
  const script = 'cat "$WAYBILL_FILES/in.txt" "$WAYBILL_FILES/again" | tr a-z A-Z > "$WAYBILL_ATTACH/out.txt"';
  expect((await cli(place, ['work', 'jobs', '--attach', '--until-empty', '--', 'sh', '-c', script])).code).toBe(0);
  expect(`${await (await (await place.queue()).get(id)).files['out.txt'].bytes()}`).toBe('QUIETQUIET');
});

test.skipIf(!has.script)('on a terminal, put draws a bar', async () => {
  const [place, path] = [new SqlitePlace(), join(temporaryFolder(), 'scan')];
  writeFileSync(path, noise(1, 20 * MiB));
  const command = `'${process.execPath}' '${root}dist/cli/main.js' --url '${place.url}' blobs put '${path}'`;
  const { stdout } = await start('script', ['-qec', command, '/dev/null']).exited;
  expect(stdout).toMatch(/█+░+ .* of 20 MiB.*Stored 20 MiB, 20 MiB of it new/s);
});
