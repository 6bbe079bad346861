import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkFileName } from '../blobs/names.js';
import type { Job } from '../index.js';
import { toJson } from './terminal.js';

/** Lends `use` the variables that lead a command to its job's inputs and files, and attaches what it leaves. */
export async function withJobFolder<T>(
  job: Job,
  attaches: boolean,
  use: (env: NodeJS.ProcessEnv) => Promise<T>,
): Promise<T> {
  const env: NodeJS.ProcessEnv = { WAYBILL_INPUTS: undefined, WAYBILL_FILES: undefined, WAYBILL_ATTACH: undefined };
  const files = Object.entries(job.files);
  if (job.inputs.length + files.length === 0 && !attaches) return use(env);

  const folder = await mkdtemp(join(tmpdir(), 'waybill-'));
  const [inputs, given, made] = [join(folder, 'inputs.json'), join(folder, 'files'), join(folder, 'attach')];
  try {
    if (job.inputs.length > 0) {
      env.WAYBILL_INPUTS = inputs;
      await writeFile(inputs, toJson(job.inputs));
    }
    if (files.length > 0) env.WAYBILL_FILES = await mkdir(given, { recursive: true });
    // The server has checked these names, but this machine need not trust it.
    for (const [name, file] of files) await file.saveTo(join(given, checkFileName(name)), { signal: job.signal });
    if (attaches) env.WAYBILL_ATTACH = await mkdir(made, { recursive: true });

    const result = await use(env);
    for (const name of attaches ? await readdir(made) : []) await job.attach(name, { path: join(made, name) });
    return result;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
