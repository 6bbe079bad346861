// Does whatever a clone still needs before it can run: install, then build.
// Arguments name further packages of this repository to install, such as `bench`.
import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

// npm's own output goes to stderr, which leaves stdout to the command that was asked for.
const npm = (command, cwd) => execSync(`npm ${command}`, { cwd, stdio: ['ignore', 2, 2] });

for (const folder of ['.', ...process.argv.slice(2)]) {
  const installed = modified(join(folder, 'node_modules/.package-lock.json'));
  if (installed >= modified(join(folder, 'package-lock.json'))) continue;
  console.error('Installing dependencies. That takes a silent minute or so if a native module has to be compiled.');
  npm('ci --include=dev', folder);
}

const built = modified('dist/index.js');
if ([...filesIn('src'), ...filesIn('proto')].some((file) => modified(file) > built)) npm('run --silent build');
