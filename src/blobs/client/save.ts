import { randomUUID } from 'node:crypto';
import { type FileHandle, open, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { syncFolder, writeFully } from '../../support/files.js';
import { fileError } from '../errors.js';

type Strides = AsyncIterable<{ bytes: Uint8Array }>;

/** Syncing as it goes lets the disk work while the next bytes are decoded. */
const syncEveryBytes = 32 * 1024 * 1024;

/** Leaves the whole file at `path`, or whatever was there before. A link is followed, and a file keeps its mode. */
export async function save(path: string, strides: Strides): Promise<void> {
  try {
    const present = await stat(path).catch(() => undefined);
    if (present && !present.isFile()) throw new Error('it is not a plain file');
    await replace(present ? await realpath(path) : path, present?.mode, strides);
  } catch (error) {
    throw fileError(`write ${path}`, error);
  }
}

async function replace(path: string, mode: number | undefined, strides: Strides): Promise<void> {
  const partial = join(dirname(path), `.waybill-${randomUUID()}.part`);
  const file = await open(partial, 'wx', mode);
  try {
    // The umask has had its way with the mode.
    await Promise.all([mode && file.chmod(mode), writeAndSync(file, strides)]).finally(() => file.close());
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
  await syncFolder(dirname(path));
}

async function writeAndSync(file: FileHandle, strides: Strides): Promise<void> {
  let unsynced = 0;
  let syncing = Promise.resolve();
  for await (const { bytes } of strides) {
    await writeFully(file, bytes);
    unsynced += bytes.length;
    if (unsynced < syncEveryBytes) continue;
    unsynced = 0;
    syncing = syncing.then(() => file.datasync());
    // It is awaited at the end.
    syncing.catch(() => {});
  }
  await syncing;
  await file.sync();
}
