import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** Makes `folder` a disk with 4 MiB free. Returns the way to free 20 more. */
export function mountSmallDisk(folder) {
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=24m', 'tmpfs', folder]);
  onTestFinished(() => execFileSync('umount', ['--lazy', folder]));
  const ballast = join(folder, 'ballast');
  writeFileSync(ballast, Buffer.alloc(20 * 1024 * 1024));
  return () => rmSync(ballast);
}
