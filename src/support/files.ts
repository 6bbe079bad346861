import { closeSync, fsyncSync, mkdirSync, openSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { dirname } from 'node:path';

/** Windows can't open a folder, and needs no such sync. */
const syncsFolders = process.platform !== 'win32';

/** Creates a folder for its owner alone, and syncs the folders that lead to it. */
export function createFolder(folder: string): void {
  const first = mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!first || !syncsFolders) return;
  for (let created = folder; created.length >= first.length; created = dirname(created)) {
    const parent = openSync(dirname(created), 'r');
    fsyncSync(parent);
    closeSync(parent);
  }
}

/** Makes the names in a folder durable. */
export async function syncFolder(folder: string): Promise<void> {
  if (!syncsFolders) return;
  await using handle = await open(folder);
  await handle.sync();
}

/** Reads until `into` is full or the file ends, and gives the number of bytes. With no `start` it reads on. */
export async function readFully(file: FileHandle, into: Uint8Array, start?: number): Promise<number> {
  let filled = 0;
  while (filled < into.length) {
    const { bytesRead } = await file.read(
      into,
      filled,
      into.length - filled,
      start === undefined ? null : start + filled,
    );
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return filled;
}

/** In as few calls as the system allows. `writeFile` would make one for each 512 KiB. */
export async function writeFully(file: FileHandle, bytes: Uint8Array): Promise<void> {
  for (let written = 0; written < bytes.length;) written += (await file.write(bytes, written)).bytesWritten;
}
