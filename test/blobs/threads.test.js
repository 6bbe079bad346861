import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { range } from '../support/helpers.js';

const module = new URL('../../dist/blobs/threads/chunk-threads.js', import.meta.url);

/** Tiny chunks make so many native calls that stopping a thread from outside would most often abort the process. */
const busyThen = (ending) => `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { ChunkThreads } from '${module}';
  const spans = Array.from({ length: 4000 }, (_, n) => ({ id: '', start: n * 256, size: 256 }));
  const threads = new ChunkThreads(true);
  const encode = () => threads.run('encode', 1e6, { bytes: threads.takeRoom(), spans });
  await Promise.all([encode(), encode()]);
  for (let n = 0; n < 8; n++) encode().catch(() => {});
  await sleep(5);
  console.log('busy');
  ${ending}`;

test.each(['await threads.close()', 'process.exit()'])('%s is clean while the threads compress', async (ending) => {
  for (const _ of range(5)) {
    const run = promisify(execFile)(process.execPath, ['--input-type=module', '--eval', busyThen(ending)]);
    expect(await run).toEqual({ stdout: 'busy\n', stderr: '' });
  }
});
