import { defineConfig } from 'vitest/config';

/** CI installs all that the tests need, so there a skipped test is a failure. One that needed a second try is named. */
const ciReporter = {
  onTestRunEnd(modules) {
    for (const test of modules.flatMap((module) => [...module.children.allTests('passed')])) {
      if (test.diagnostic().flaky)
        console.warn(`Passed only on its second try: ${test.fullName}`, test.result().errors);
    }
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')]);
    if (!process.env.CI || skipped.length === 0) return;
    console.error(`${skipped.length} tests were skipped, which CI does not allow.`);
    process.exitCode = 1;
  },
};

export default defineConfig({
  test: {
    include: ['test/**/*.test.js'],
    globalSetup: 'test/support/global-setup.js',
    reporters: ['default', ciReporter],
    // Many tests mostly wait, for a lease or a restart.
    maxWorkers: 3,
    // Loading and warming up the package afresh for each file would take a fifth of the time.
    isolate: false,
    // On a crowded machine, real processes can miss a lease or a timeout.
    retry: process.env.CI ? 1 : 0,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    // The tests run the built package as Node.js loads it, threads and all.
    server: { deps: { external: [/\/dist\//] } },
  },
});
