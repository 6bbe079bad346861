import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Job } from '../index.js';
import { toJson } from './terminal.js';

/** Lends `use` a file that holds the job's inputs as a JSON array, if it has any. They may be too long for a variable. */
export async function withInputsFile<T>({ inputs }: Job, use: (path?: string) => Promise<T>): Promise<T> {
  if (inputs.length === 0) return use();
  const folder = await mkdtemp(join(tmpdir(), 'waybill-'));
  try {
    const path = join(folder, 'inputs.json');
    await writeFile(path, toJson(inputs));
    return await use(path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
