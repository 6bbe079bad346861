import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../test/support/ports.js';
import { hasPostgres, startPostgres } from '../test/support/postgres-server.js';
import { findProgram } from '../test/support/programs.js';

function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'waybill-bench-'));
  return { url: folder, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

export async function untilListening(port) {
  for (let tries = 0; ; tries++) {
    const socket = connect(port, '127.0.0.1');
    try {
      await once(socket, 'connect');
      return void socket.destroy();
    } catch (error) {
      if (tries === 500) throw error;
      await sleep(20);
    }
  }
}

function program(path, argsFor) {
  if (!path) return undefined;
  return async () => {
    const [folder, port] = [scratchFolder(), await freePort()];
    const server = spawn(path, argsFor(String(port), folder.url), { stdio: 'ignore' });
    await untilListening(port);
    const remove = async () => {
      server.kill('SIGKILL');
      await once(server, 'exit');
      folder.remove();
    };
    return { port, remove };
  };
}

const valkey = (...settings) =>
  program(findProgram('valkey-server') ?? findProgram('redis-server'), (port, folder) =>
    ['--port', port, '--bind', '127.0.0.1', '--dir', folder, '--save', ''].concat(settings),
  );

/** Each measurement gets a fresh one of these. One that is not installed is undefined. */
export const servers = {
  folder: scratchFolder,
  postgres: hasPostgres ? () => startPostgres({ shared_buffers: '512MB', max_wal_size: '4GB' }) : undefined,
  valkey: valkey(),
  'valkey, synced': valkey('--appendonly', 'yes', '--appendfsync', 'always'),
  nats: program(findProgram('nats-server', ['/usr/sbin']), (port, folder) => [
    '-js',
    '-a',
    '127.0.0.1',
    '-p',
    port,
    '-sd',
    folder,
  ]),
};
