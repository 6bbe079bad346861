import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, createReadStream, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from '../../test/support/ports.js';
import { startWire } from '../wire.js';

const rsync = (...args) => promisify(execFile)('rsync', args);

/** An rsync daemon behind a proxy that counts bytes. With -z it picks Zstandard, and it syncs nothing. */
export async function connect({ url: folder }) {
  const [files, config, port] = [join(folder, 'files'), join(folder, 'rsyncd.conf'), await freePort()];
  mkdirSync(files);
  const owner = process.getuid() === 0 ? 'uid = 0\ngid = 0\n' : '';
  writeFileSync(config, `use chroot = no\n${owner}[files]\npath = ${files}\nread only = no\n`);
  const flags = ['--daemon', '--no-detach', `--config=${config}`, '--address=127.0.0.1', `--port=${port}`];
  const daemon = spawn('rsync', flags, { stdio: 'ignore' });
  while (!(await rsync(`rsync://127.0.0.1:${port}/`).catch(() => false))) await sleep(20);
  const wire = await startWire(port);

  return {
    async holdOld(path) {
      copyFileSync(path, join(files, 'dump'));
      return wire;
    },
    send: (path) => rsync('-z', path, `rsync://127.0.0.1:${wire.port}/files/dump`),
    received: () => createReadStream(join(files, 'dump')),
    close: () => daemon.kill() && once(daemon, 'exit'),
  };
}
