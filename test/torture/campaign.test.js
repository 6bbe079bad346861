import { expect, onTestFinished, test } from 'vitest';
import { mutate, mutations } from '../../torture/mutations.js';
import { root, start } from '../support/processes.js';
import { has, temporaryFolder } from '../support/targets.js';

const canRun = { folder: has.mount && has.strace, postgres: has.mount && has.strace && has.postgres && has.s3 };

for (const target of Object.keys(canRun)) {
  test.skipIf(!canRun[target])(`a short campaign passes on the target ${target}`, { timeout: 300_000 }, async () => {
    const flags = ['--target', target, '--faults', '12', '--jobs', '3000', '--seed', '1'];
    const run = start(process.execPath, [`${root}torture/main.js`, ...flags]);
    // A kill would leave its mounts and servers behind.
    onTestFinished(() => run.kill('SIGTERM') && run.exited);
    const { code, stdout, stderr } = await run.exited;
    expect({ code, stderr }, stdout).toEqual({ code: 0, stderr: '' });
  });
}

test('each mutation still applies, and one that does not is an error', () => {
  for (const name of Object.keys(mutations)) mutate(temporaryFolder(), name);
  onTestFinished(() => delete mutations.stale);
  mutations.stale = { patches: [[/no such code/, '']] };
  expect(() => mutate(temporaryFolder(), 'stale')).toThrow(/no longer applies/);
});
