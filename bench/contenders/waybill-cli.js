import { execFileSync } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export function connect({ url }) {
  const waybill = (...args) =>
    execFileSync(process.execPath, [main, '--url', url, ...args])
      .toString()
      .trim();
  waybill('add', 'bench', 'null');
  return {
    folder: url,
    putFile: (path) => waybill('blobs', 'put', path),
    restore(id, _, folder) {
      waybill('blobs', 'get', id, join(folder, 'file'));
      return createReadStream(join(folder, 'file'));
    },
    close() {},
  };
}
