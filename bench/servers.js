import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePort } from '../test/support/ports.js';
import { hasPostgres, startPostgres } from '../test/support/postgres-server.js';
import { findProgram } from '../test/support/programs.js';

function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'waybill-bench-'));
  return { url: folder, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

async function untilListening(port) {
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

export const slowSyncs = (ms) => [
  ...['strace', '-f', '--seccomp-bpf', '-o', '/dev/null', '-e', 'trace=fsync,fdatasync'],
  ...['-e', `inject=fsync,fdatasync:delay_exit=${ms * 1000}`],
];

/** Starts a Node.js server whose first line of output is JSON with its URLs. */
function nodeServer(script, args = [], under = []) {
  return async () => {
    const folder = scratchFolder();
    writeFileSync(
      join(folder.url, 'config.json'),
      JSON.stringify({ grpc: 0, http: 0, antri: { listen: 0, queue: 'bench' } }),
    );
    const [command, ...rest] = [...under, process.execPath, fileURLToPath(new URL(script, import.meta.url)), ...args];
    const server = spawn(command, rest, { cwd: folder.url, stdio: ['ignore', 'pipe', 'inherit'] });
    const { pid, tokenFile, ...urls } = JSON.parse((await once(server.stdout, 'data'))[0]);
    const remove = async () => {
      process.kill(pid, 'SIGTERM');
      await once(server, 'exit');
      folder.remove();
    };
    return {
      ...urls,
      folder: join(folder.url, 'data'),
      token: tokenFile && readFileSync(tokenFile, 'utf8').trim(),
      remove,
    };
  };
}

const waybillServer = (under) =>
  nodeServer('../dist/cli/main.js', ['serve', '--url', 'data', '--config', 'config.json'], under);

/** A destination for a topic whose releases are not due before the run ends. */
export async function startSink() {
  const sink = createServer((_, response) => response.end()).listen(0, '127.0.0.1');
  await once(sink, 'listening');
  return `http://127.0.0.1:${sink.address().port}`;
}

/** Each measurement gets a fresh one of these. One that is not installed is undefined. */
export const servers = {
  folder: scratchFolder,
  'folder, for restic': findProgram('restic') && scratchFolder,
  'folder, for borg': findProgram('borg') && scratchFolder,
  'folder, for rsync': findProgram('rsync') && scratchFolder,
  waybill: waybillServer(),
  'waybill under strace': findProgram('strace') && waybillServer(slowSyncs(2)),
  empty: nodeServer('empty-servers.js'),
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
