#!/usr/bin/env node
import { exitCodeOf } from './exit-codes.js';
import { createProgram } from './program.js';
import { warn } from './terminal.js';

// A reader such as `head` may leave early, which is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});
// Nor must work stop because nobody reads its warnings any more.
process.stderr.on('error', () => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = exitCodeOf(error);
  // Commander has printed its own.
  if (!(error instanceof Error && error.name === 'CommanderError')) warn(error);
}
