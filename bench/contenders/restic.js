import { execFileSync } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';

export function connect({ url }) {
  const restic = (...args) =>
    execFileSync('restic', ['--repo', join(url, 'repo'), '--no-cache', '--insecure-no-password', '--quiet', ...args]);
  restic('init');
  return {
    folder: url,
    putFile: (path) => restic('backup', '--no-scan', path),
    restore(_, path, folder) {
      restic('restore', 'latest', '--path', path, '--target', folder);
      return createReadStream(join(folder, path));
    },
    close() {},
  };
}
