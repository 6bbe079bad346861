#!/usr/bin/env node
import { run } from './run.js';

// A reader such as `head` may leave early, which is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});
// Nor must work stop because nobody reads its warnings any more.
process.stderr.on('error', () => {});

await run(process.argv.slice(2));
