import { open, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, WaybillError } from '../../support/errors.js';
import { createFolder, readFully, syncFolder, writeFully } from '../../support/files.js';
import type { Store } from './store.js';

/** These say that one file is gone or spoilt. Others, such as EACCES or EMFILE, say nothing of its bytes. */
const lost = ['ENOENT', 'EIO', 'EISDIR', 'EBADMSG'];

export function folderStore(folder: string) {
  function explain(cause: NodeJS.ErrnoException): never {
    if (cause.code === 'ENOSPC' || cause.code === 'EDQUOT') {
      throw new WaybillError('DISK_FULL', `The disk that holds ${folder} is full. Free some space.`, { cause });
    }
    const message = `The blobs in ${folder} can't be used: ${messageOf(cause)}. Check the disk and the permissions.`;
    throw new WaybillError('STORAGE_FAILED', message, { cause });
  }
  const unlessMissing = (error: NodeJS.ErrnoException) =>
    lost.includes(error.code ?? '') ? undefined : explain(error);

  async function write(path: string, parts: Uint8Array[]): Promise<void> {
    createFolder(folder);
    await using file = await open(path, 'wx');
    try {
      await writeFully(file, parts.length === 1 ? (parts[0] as Uint8Array) : Buffer.concat(parts));
      await Promise.all([file.sync(), syncFolder(folder)]);
    } catch (error) {
      // On a full disk, the commit that would have it collected needs this room.
      await rm(path, { force: true });
      throw error;
    }
  }

  async function read(path: string, start: number, into: Uint8Array): Promise<number> {
    await using file = await open(path);
    return await readFully(file, into, start);
  }

  return {
    label: folder,
    near: true,
    put: (name, parts) => write(join(folder, name), parts).catch(explain),
    read: async (name, start, into) => (await read(join(folder, name), start, into).catch(unlessMissing)) ?? 0,
    size: async (name) => (await stat(join(folder, name)).catch(unlessMissing))?.size,
    delete: (name) => rm(join(folder, name), { force: true }).catch(explain),
  } satisfies Store;
}
