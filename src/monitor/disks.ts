import { statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Location } from '../blobs/stores/store.js';
import type { Target } from '../db/connect.js';
import type { Disk } from './messages.js';

export interface Storage {
  target: Target;
  blobs: Location | undefined;
}

/** The disks of PostgreSQL and S3 can't be seen from here, and nor can that of a folder that is not there yet. */
export async function listDisks({ target, blobs }: Storage): Promise<Disk[]> {
  const folders = {
    data: 'file' in target && target.file && dirname(target.file),
    blobs: blobs?.kind === 'folder' && !blobs.beside && blobs.path,
  };
  const disks = Object.entries(folders).map(async ([holds, folder]) => {
    const disk = folder && (await statfs(folder).catch(() => undefined));
    return disk ? [{ holds, totalBytes: disk.blocks * disk.bsize, freeBytes: disk.bavail * disk.bsize }] : [];
  });
  return (await Promise.all(disks)).flat();
}
