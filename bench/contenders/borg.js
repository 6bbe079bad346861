import { execFileSync } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { basename, join } from 'node:path';

export function connect({ url }) {
  const repo = join(url, 'repo');
  const borg = (args, cwd) => execFileSync('borg', args, { cwd, env: { ...process.env, BORG_BASE_DIR: url } });
  borg(['init', '--encryption', 'none', repo]);
  return {
    folder: repo,
    putFile: (path) => borg(['create', `${repo}::${basename(path)}`, path]),
    restore(_, path, folder) {
      borg(['extract', `${repo}::${basename(path)}`], folder);
      return createReadStream(join(folder, path));
    },
    close() {},
  };
}
