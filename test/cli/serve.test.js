import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../support/ports.js';
import { startPostgres } from '../support/postgres-server.js';
import { cli, startServer } from '../support/processes.js';
import { has, PostgresPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

function configFile(content) {
  const file = join(temporaryFolder(), 'waybill.yaml');
  writeFileSync(file, content);
  return file;
}

test('the local command line finds the admin token by itself, and manages tokens', async () => {
  const server = await startServer(new SqlitePlace());
  const remote = { url: server.grpcUrl, options: {} };
  const token = (await cli(remote, ['tokens', 'create', 'shop-7', '--add', 'scans', 'logs/*'])).stdout.trim();
  const addWith = async (secret) => (await cli(remote, ['--token', secret, 'add', 'scans', '1'])).code;

  expect((await cli(remote, ['tokens', 'list'])).stdout).toMatch(/admin .* everything\nshop-7 .* add scans logs\/\*\n/);
  expect(await addWith(token)).toBe(0);
  const rotated = (await cli(remote, ['tokens', 'rotate', 'shop-7'])).stdout.trim();
  expect([await addWith(token), await addWith(rotated)]).toEqual([1, 0]);
  await cli(remote, ['tokens', 'revoke', 'shop-7']);
  expect(await addWith(rotated)).toBe(1);

  server.kill();
  await server.exited;
  expect((await cli(remote, ['stats'])).stderr).toMatch(/needs a token/);
});

test('SIGTERM ends waits with a status that says to retry, and exits 0, logging JSON', async () => {
  const server = await startServer(new SqlitePlace());
  const headers = { authorization: `Bearer ${server.token}` };
  const polling = fetch(`${server.httpUrl}/v1/queues/jobs/claim?wait=1m`, { method: 'POST', headers });
  await cli({ url: server.grpcUrl, options: {} }, ['stats']);

  server.kill('SIGTERM');
  expect((await polling).status).toBe(503);
  const { code, stdout, stderr } = await server.exited;
  expect([code, stderr]).toEqual([0, '']);
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).msg),
  ).toEqual(['listening', 'stopping', 'stopped']);
});

test('a flag wins over the environment, and that over a file saved with a BOM and CRLF', async () => {
  const ports = [await freePort(), await freePort()];
  const file = configFile(
    '\ufeff# Settings\r\ngrpc: 1\r\n\r\nhttp: 1\r\ntokenFile: secret\r\nantri: { listen: 0, queue: tasks }\r\n',
  );
  const env = { ...process.env, WAYBILL_GRPC: '2', WAYBILL_HTTP: String(ports[1]) };
  const server = await startServer(new SqlitePlace(), ['--config', file, '--grpc', String(ports[0])], { env });

  expect([server.grpcUrl, server.httpUrl]).toEqual([`grpc://127.0.0.1:${ports[0]}`, `http://127.0.0.1:${ports[1]}`]);
  expect([server.tokenFile, server.antriUrl]).toEqual([join(file, '../secret'), expect.stringMatching(/^grpc:/)]);
});

test.each([
  ['{"htpp": "127.0.0.1:0"}', /unknown option 'htpp'/],
  ['tls:\n  certificate: a.pem', /tls: unknown option 'certificate'/],
  ['grpc: 0.0.0.0:0', /--insecure/],
  ['requestTimeout: soon', /requestTimeout: expected a duration/],
  ['url: "postgres://u:hunter2@db\ngrpc: [', /line \d/],
])('the file %j is refused at the start', async (content, message) => {
  const place = new SqlitePlace();
  const { code, stderr } = await cli(place, ['serve', '--config', configFile(content)]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect([stderr.includes('hunter2'), existsSync(place.url)]).toEqual([false, false]);
});

test.skipIf(!has.postgres)('no token or database password shows in a log, an error or a metric', async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const place = new PostgresPlace(postgres.url.replace('postgres@', 'postgres:hunter2@'));
  const server = await startServer(place, ['--grpc', '0', '--http', '0', '--log-level', 'debug']);
  const wrong = `wb_${'x'.repeat(43)}`;
  const ask = async (path, token) =>
    (await fetch(server.httpUrl + path, { headers: { authorization: `Bearer ${token}` } })).text();

  const said = [await ask('/metrics', server.token), await ask('/metrics', wrong), await ask(`/${wrong}`, wrong)];
  said.push((await cli({ url: server.grpcUrl, options: { token: wrong } }, ['stats'])).stderr);
  await postgres.stop();
  await expect.poll(() => server.stdout).toMatch(/UNAVAILABLE/);
  said.push(await ask('/metrics', server.token), (await cli(place, ['stats'])).stderr, server.stdout, server.stderr);

  for (const secret of [server.token, wrong, 'hunter2']) expect(said.join('\n')).not.toContain(secret);
});
