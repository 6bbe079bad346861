import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './ports.js';
import { findProgram } from './programs.js';

const weed = findProgram('weed');

export const hasSeaweed = weed !== undefined;

const credentials = { accessKeyId: 'test-key', secretAccessKey: 'test-secret' };

/** Starts SeaweedFS on free loopback ports, with one empty bucket. */
export async function startS3() {
  const folder = mkdtempSync(join(tmpdir(), 'waybill-s3-'));
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  const identities = [{ name: 'test', credentials: keys, actions: ['Admin', 'Read', 'Write', 'List'] }];
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities }));

  const flags = {
    dir: folder,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    s3: true,
    's3.config': join(folder, 's3.json'),
    's3.port.iceberg': 0,
    's3.localSocket': join(folder, 's3.sock'),
    'filer.localSocket': join(folder, 'filer.sock'),
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 256,
    'volume.max': 32,
    'volume.minFreeSpace': '100MiB',
  };
  const ports = new Set();
  while (ports.size < 8) ports.add(await freePort());
  const next = ports.values();
  for (const part of ['master', 'volume', 'filer', 's3']) {
    for (const flag of ['port', 'port.grpc']) flags[`${part}.${flag}`] = next.next().value;
  }
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const child = spawn(weed, ['server', ...args], { cwd: folder, stdio: 'ignore' });
  const exited = once(child, 'exit');

  const { S3 } = await import('@aws-sdk/client-s3');
  const port = flags['s3.port'];
  const settings = { endpoint: `http://127.0.0.1:${port}`, region: 'us-east-1', credentials };
  const client = new S3({ ...settings, forcePathStyle: true, maxAttempts: 1 });
  const remove = async () => {
    client.destroy();
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };

  for (let tries = 0; ; tries++) {
    try {
      await client.headBucket({ Bucket: 'test' }).catch(() => client.createBucket({ Bucket: 'test' }));
      await client.putObject({ Bucket: 'test', Key: 'ready', Body: 'ready' });
      return { port, settings, client, remove };
    } catch (error) {
      if (tries < 300 && child.exitCode === null) await sleep(200);
      else throw await remove().then(() => error);
    }
  }
}
