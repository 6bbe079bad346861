import { CommanderError } from 'commander';
import { messageOf, WaybillError } from '../support/errors.js';
import { exitCodeOf } from './exit-codes.js';
import { createProgram } from './program.js';
import { toJson, warn } from './terminal.js';

/** Runs one command line, and sets the exit code. */
export async function run(args: string[]): Promise<void> {
  const program = createProgram();
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    process.exitCode = exitCodeOf(error);
    // Commander has printed its own.
    if (error instanceof CommanderError) return;
    if (!program.opts().json) return warn(error);
    const code = error instanceof WaybillError ? error.code : undefined;
    process.stderr.write(`${toJson({ code, message: messageOf(error) })}\n`);
  }
}
