import { execFile, execFileSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from './ports.js';
import { findProgram } from './programs.js';

const debian = '/usr/lib/postgresql';
const debianFolders = existsSync(debian) ? readdirSync(debian).map((version) => join(debian, version, 'bin')) : [];
const initdb = findProgram('initdb', debianFolders.sort().reverse());

export const hasPostgres = initdb !== undefined;

/** PostgreSQL refuses to run as root. */
function serverUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

/** Starts a throwaway server on a free loopback port. Its data, but not its log, may be on a `disk` of the caller's. */
export async function startPostgres(settings = {}, disk = undefined) {
  const user = serverUser();
  const folder = mkdtempSync(join(tmpdir(), 'waybill-postgres-'));
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const [data, log] = [join(disk ?? folder, 'data'), join(folder, 'log')];
  const port = await freePort();
  const run = (program, ...args) =>
    promisify(execFile)(join(dirname(realpathSync(initdb)), program), ['-D', data, ...args], { ...user, cwd: folder });

  const all = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: folder,
    max_connections: 300,
    ...settings,
  };
  const flags = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
  const server = {
    port,
    data,
    log,
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    start: () => run('pg_ctl', 'start', '--wait', '-l', log, '-o', flags.join(' ')),
    /** `immediate` is a crash: the next start recovers from the log. */
    stop: (mode = 'immediate') => run('pg_ctl', 'stop', '--wait', '-m', mode),
    /** Its processes. Those that are started later are children of the first. */
    pids() {
      const [first] = readFileSync(join(data, 'postmaster.pid'), 'utf8').split('\n');
      return [first, ...readFileSync(`/proc/${first}/task/${first}/children`, 'utf8').match(/\d+/g)].map(Number);
    },
    async remove() {
      await server.stop().catch(() => {});
      rmSync(folder, { recursive: true, force: true });
    },
  };

  await run('initdb', '--no-sync', '-A', 'trust', '-U', 'postgres', '-E', 'UTF8', '--locale', 'C');
  await server.start();
  return server;
}
