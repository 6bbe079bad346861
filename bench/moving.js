// node bench/moving.js [JOBS [MIB]]: times backup, copy and doctor, as commands, on a node of that size.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { open } from '../dist/index.js';
import { MiB, noise } from '../test/support/content.js';
import { startPostgres } from '../test/support/postgres-server.js';
import { startS3 } from '../test/support/s3-server.js';

const [jobs = 1_000_000, mebibytes = 1024] = process.argv.slice(2).map(Number);
const waybill = [process.execPath, fileURLToPath(new URL('../dist/cli/main.js', import.meta.url))];

async function fill(folder) {
  const node = await open(folder);
  for (let added = 0; added < jobs; added += 1000) {
    const batch = Array.from({ length: 1000 }, (_, n) => ({ data: { n: added + n, text: 'x'.repeat(180) } }));
    await node.queue('bench').addMany(batch);
  }
  for (let put = 0; put < mebibytes; put += 64) await node.blobs.put(noise(put, Math.min(64, mebibytes - put) * MiB));
  await node.close();
}

const cwd = mkdtempSync(join(tmpdir(), 'waybill-bench-'));
const [postgres, s3] = await Promise.all([startPostgres(), startS3()]);
const env = {
  PATH: process.env.PATH,
  AWS_ENDPOINT_URL: s3.settings.endpoint,
  AWS_ACCESS_KEY_ID: s3.settings.credentials.accessKeyId,
  AWS_SECRET_ACCESS_KEY: s3.settings.credentials.secretAccessKey,
};
const blobs = ['--blobs', 's3://test/bench'];

const commands = {
  'cp -r and sync, of the stopped folder': ['sh', '-c', 'cp -r node made && sync made/* made/blobs/*'],
  'backup of a folder': [...waybill, 'backup', 'made', '--url', 'node'],
  'doctor on a folder': [...waybill, 'doctor', '--url', 'node'],
  'copy from a folder to PostgreSQL and S3': [...waybill, 'copy', 'node', postgres.url, ...blobs],
  'backup of PostgreSQL and S3': [...waybill, 'backup', 'made', '--url', postgres.url, ...blobs],
  'copy from PostgreSQL and S3 to a folder': [...waybill, 'copy', postgres.url, 'made', ...blobs],
};

try {
  // SeaweedFS takes some seconds over the first object that needs a volume.
  await s3.client.putObject({ Bucket: 'test', Key: 'warm-up', Body: noise(0, MiB) });
  await fill(join(cwd, 'node'));
  console.log(`| ${jobs} jobs and ${mebibytes} MiB of files | Time | Peak resident memory |\n|---|---|---|`);
  for (const [title, command] of Object.entries(commands)) {
    const { stderr } = await promisify(execFile)('time', ['-f', '%e %M', ...command], { cwd, env });
    const [seconds, kibibytes] = stderr.trim().split('\n').at(-1).split(' ');
    console.log(`| ${title} | ${seconds} s | ${Math.round((kibibytes * 1024) / 1e6)} MB |`);
    rmSync(join(cwd, 'made'), { recursive: true, force: true });
  }
} finally {
  await Promise.all([postgres.remove(), s3.remove()]);
  rmSync(cwd, { recursive: true });
}
