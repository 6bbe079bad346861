import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { countsOf, range } from '../support/helpers.js';
import { pgbouncerPath } from '../support/pgbouncer.js';
import { freePort } from '../support/ports.js';
import { start } from '../support/processes.js';
import { has, PostgresPlace, temporaryFolder } from '../support/targets.js';

async function startPgBouncer() {
  const [folder, port] = [temporaryFolder(), await freePort()];
  const settings = `[databases]
    shop = host=127.0.0.1 port=${new URL(inject('postgresUrl')).port} dbname=postgres user=postgres
    [pgbouncer]
    listen_addr = 127.0.0.1
    listen_port = ${port}
    unix_socket_dir =
    auth_type = any
    pool_mode = transaction
    server_round_robin = 1`;
  writeFileSync(join(folder, 'pgbouncer.ini'), settings);
  chmodSync(folder, 0o755);
  const run = start(pgbouncerPath, [
    ...(process.getuid() === 0 ? ['-u', 'nobody'] : []),
    join(folder, 'pgbouncer.ini'),
  ]);
  await expect.poll(() => run.stderr).toMatch('process up');
  return `postgres://postgres@127.0.0.1:${port}/shop`;
}

test.skipIf(!has.pgbouncer)('through PgBouncer in transaction mode, each job is stored and run once', async () => {
  const place = new PostgresPlace(await startPgBouncer());
  const queue = await place.queue({ thread: false });
  const runs = [];
  queue.work(({ data }) => runs.push(data), { concurrency: 4 });
  for (const n of range(20)) await Promise.all([queue.add(2 * n), queue.counts(), queue.add(2 * n + 1)]);
  await queue.drained();

  expect(runs.sort((a, b) => a - b)).toEqual(range(40));
  expect(await countsOf(queue)).toEqual({ done: 40 });
  expect(place.errors).toEqual([]);
});
