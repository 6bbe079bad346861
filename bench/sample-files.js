import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { createReadStream, existsSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const GiB = 2 ** 30;

/** Kept from one run to the next. */
const folder = join(tmpdir(), 'waybill-bench-files');

async function cached(name, make) {
  const path = join(folder, name);
  if (!existsSync(path)) {
    mkdirSync(folder, { recursive: true });
    await make(`${path}.part`);
    renameSync(`${path}.part`, path);
  }
  return path;
}

/** A 1 GiB tar of this machine's libraries, and a copy with 100 insertions of 100 bytes. */
export async function sampleFiles() {
  const original = await cached('libraries.tar', (path) => {
    execFileSync('sh', ['-c', `tar --sort=name -cf - /usr/lib 2>/dev/null | head -c ${GiB} > "$0"`, path]);
    if (statSync(path).size < GiB) throw new Error('This needs 1 GiB of files in /usr/lib.');
  });
  async function* edit() {
    for (let part = 0; part <= 100; part++) {
      const [start, end] = [part, part + 1].map((n) => Math.floor((GiB * n) / 101));
      if (part > 0) yield randomBytes(100);
      yield* createReadStream(original, { start, end: end - 1, highWaterMark: 2 ** 22 });
    }
  }
  return { original, edited: await cached('edited.tar', (path) => writeFile(path, edit())) };
}

export async function digestOf(stream) {
  const hash = createHash('sha256');
  for await (const piece of stream) hash.update(piece);
  return hash.digest('hex');
}
