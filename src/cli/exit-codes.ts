import { CommanderError } from 'commander';
import { hasCode } from '../support/errors.js';

export const exitCodes = {
  /** A job died, or the command could not do what was asked. */
  failed: 1,
  /** The command line or its input is wrong. */
  usage: 2,
  /** A signal came before the work was finished. */
  interrupted: 130,
};

export function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : exitCodes.usage;
  if (hasCode(error, 'INVALID_ARGUMENT', 'INVALID_PAYLOAD', 'TOO_LARGE')) return exitCodes.usage;
  return hasCode(error, 'ABORTED') ? exitCodes.interrupted : exitCodes.failed;
}
