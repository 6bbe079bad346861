import { existsSync, mkdirSync, statSync } from 'node:fs';
import { chmod, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf, WaybillError } from '../support/errors.js';
import { createFolder, syncFolder } from '../support/files.js';
import { type Place, placeOf } from './place.js';

const draftName = 'unfinished';

/**
 * Has `fill` make a data folder, which can be opened at `file` only once it is whole. Until then it is inside the
 * folder, not beside it, since that may be a disk of its own.
 */
export async function fillNewFolder<Result>(file: string, fill: (draft: Place) => Promise<Result>): Promise<Result> {
  const folder = dirname(file);
  const draft = join(folder, draftName);
  const existed = existsSync(folder);
  try {
    createFolder(folder);
    await demandEmpty(folder);
    mkdirSync(draft, { mode: 0o700 });
  } catch (error) {
    throw explain(error, folder);
  }

  try {
    const result = await fill(placeOf(draft, { create: true }));
    const others = (await readdir(draft)).filter((name) => name !== basename(file));
    for (const name of [...others, basename(file)]) {
      const path = join(draft, name);
      // It holds private keys, and a folder that was there already may be open to all. Some disks have no modes.
      await chmod(path, statSync(path).mode & 0o700).catch(() => {});
      await rename(path, join(folder, name));
      await syncFolder(folder);
    }
    await rmdir(draft);
    return result;
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!existed) await rmdir(folder).catch(() => {});
    throw explain(error, folder);
  }
}

async function demandEmpty(folder: string): Promise<void> {
  const names = (await readdir(folder)).filter((name) => name !== 'lost+found');
  if (names.length === 0) return;
  const problem = names.includes(draftName)
    ? 'holds a backup or copy that is under way, or was killed. If none runs, empty it'
    : 'is not empty. Give a new or empty folder';
  throw new WaybillError('ALREADY_EXISTS', `${folder} ${problem}.`);
}

function explain(cause: unknown, folder: string): WaybillError {
  if (cause instanceof WaybillError) return cause;
  const message = `Can't write to ${folder}: ${messageOf(cause)}. Check the path, its permissions and its disk.`;
  return new WaybillError('FILE_FAILED', message, { cause });
}
