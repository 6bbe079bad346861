import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, startCli, startServer } from '../support/processes.js';
import { ServedPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

test('state put, get, ls, watch and rm', async () => {
  const place = new SqlitePlace();
  const state = (...args) => cli(place, ['state', ...args]);
  await state('put', 'site/7\x1b', '{"open":true}');
  const watch = startCli(place, ['state', 'watch', 'site/*']);
  await state('put', 'site/8', 'plain', '--text');
  expect((await state('get', 'site/8')).stdout).toBe('"plain"\n');
  expect((await state('ls')).stdout).toMatch(/site\/7\\u001b +\{"open":true\}\nsite\/8 +"plain"/);

  await expect.poll(() => watch.stdout).toContain('site/8');
  expect((await state('rm', '--matching', 'site/*')).stdout).toBe('Deleted 2 keys.\n');
  await expect.poll(() => watch.stdout).toContain('delete site/8');
  watch.kill('SIGINT');
  expect(await watch.exited).toMatchObject({ code: 0, stderr: '' });
  expect((await state('get', 'site/8')).code).toBe(1);
});

test('a server runs the links of its config file, and `links` shows them', async () => {
  const [hub, place, folder] = [await ServedPlace.start(), new SqlitePlace(), temporaryFolder()];
  await hub.node.state.put('config/theme', 'dark');
  writeFileSync(join(folder, 'token'), `${await hub.tokenFor('shop-7', { read: ['config/**'] })}\r\n`);
  writeFileSync(
    join(folder, 'config.yaml'),
    `links:\n  - url: ${hub.url}\n    tokenFile: token\n    state: ['config/**']\n`,
  );
  const server = await startServer(place, ['--config', join(folder, 'config.yaml'), '--grpc', '0', '--http', 'off']);
  const site = await place.open({ thread: false });
  await expect.poll(() => site.state.get('config/theme')).toBe('dark');
  expect((await cli(place, ['links'])).stdout).toMatch(
    new RegExp(`${hub.url} +out +\\w{16} +normal +connected +0 .* config/\\*\\*`),
  );

  server.kill('SIGTERM');
  expect((await server.exited).code).toBe(0);
  expect((await cli(hub, ['links', 'forget', 'shop-7'])).stdout).toBe('Forgot shop-7.\n');
  expect(await hub.node.links.list()).toEqual([]);
});
