// Generates the service types from proto/, then compiles src/ and dashboard/ into a fresh dist/.
import { spawnSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { bundle } from './bundle.js';

rmSync('dist', { recursive: true, force: true });
const { status } = spawnSync('buf generate && tsc --noEmitOnError && vite build dashboard', {
  shell: true,
  stdio: 'inherit',
});
if (status !== 0) process.exit(1);
await bundle('engine/engine-thread.js');
await bundle('cli/main.js');
// Last, so that those two take only the parts of zod that they use.
await bundle('support/zod.js');
chmodSync('dist/cli/main.js', 0o755);
