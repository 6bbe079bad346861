import { existsSync } from 'node:fs';
import { stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type Finding, ok, problem, skipped, warning } from '../../support/findings.js';
import { formatBytes } from '../../support/limits.js';
import type { Place } from '../place.js';

const MiB = 1024 * 1024;
/** SQLite's log alone may need this much. */
const leastBytes = 64 * MiB;
/** Less than both of these is little. */
const little = { share: 0.1, bytes: 10_240 * MiB };

const remedy =
  'Free some space or grow the disk. `waybill jobs purge`, a shorter `keep` and `waybill blobs gc` help too.';

export async function checkDisks({ file, blobs }: Place): Promise<Finding[]> {
  const folder = file && dirname(file);
  const disks = new Map<number, string>();
  for (const path of [blobs?.kind === 'folder' ? blobs.path : undefined, folder]) {
    if (path && existsSync(path)) disks.set((await stat(path)).dev, path);
  }
  const findings = await Promise.all([...disks.values()].map(checkDisk));
  return folder
    ? findings
    : [...findings, skipped("PostgreSQL's disk can't be seen from here. ProgressOptions it there.")];
}

async function checkDisk(path: string): Promise<Finding> {
  const { bavail, blocks, bsize, files, ffree } = await statfs(path);
  const [free, size] = [bavail * bsize, blocks * bsize];
  const message = `The disk that holds ${path} has ${formatBytes(free)} free, of ${formatBytes(size)}.`;
  if (free < leastBytes) return problem(message, remedy);
  if (files > 0 && ffree === 0) return problem(`The disk that holds ${path} has no inodes left.`, 'Delete some files.');
  return free < Math.min(little.bytes, size * little.share) ? warning(message, remedy) : ok(message);
}
