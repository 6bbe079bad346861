import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromiumPath } from './browser.js';
import { pgbouncerPath } from './pgbouncer.js';
import { hasPostgres } from './postgres-server.js';
import { findProgram } from './programs.js';
import { hasSeaweed } from './s3-server.js';

function canMount() {
  const folder = mkdtempSync(join(tmpdir(), 'waybill-mount-'));
  const mounted = spawnSync('mount', ['-t', 'tmpfs', 'tmpfs', folder]).status === 0;
  if (mounted) spawnSync('umount', [folder]);
  rmdirSync(folder);
  return mounted;
}

/** What some tests need from the machine, what is skipped without it, and how to get it. */
export const needs = {
  postgres: [() => hasPostgres, 'the PostgreSQL tests', '`apt-get install postgresql` or `brew install postgresql`'],
  pgbouncer: [() => hasPostgres && !!pgbouncerPath, 'the PgBouncer test', '`apt-get install pgbouncer`'],
  strace: [
    () => !!findProgram('strace') && process.getuid() === 0,
    'the sync tests',
    '`apt-get install strace`, and root',
  ],
  mount: [canMount, 'the full-disk tests', 'root on Linux, to mount a small tmpfs'],
  s3: [() => hasSeaweed, 'the S3 tests', '`weed` on PATH: `micromamba install -c conda-forge seaweedfs`'],
  chromium: [() => !!chromiumPath, 'the browser tests', '`apt-get install chromium`, or its path in $CHROMIUM'],
  python: [() => !!findProgram('python3'), 'the Python worker', '`apt-get install python3`'],
  openssl: [() => !!findProgram('openssl'), 'the TLS tests', '`apt-get install openssl`'],
  script: [() => process.platform === 'linux' && !!findProgram('script'), 'the terminal test', 'Linux, with `script`'],
};
