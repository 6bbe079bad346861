import { vi } from 'vitest';
import { createProgram } from '../../dist/cli/program.js';
import { run } from '../../dist/cli/run.js';

/** Every command, by the words that lead to it. */
export function* allCommands(command = createProgram(), words = []) {
  yield { words, name: words.join(' '), isGroup: command.commands.length > 0 };
  for (const child of command.commands) yield* allCommands(child, [...words, child.name()]);
}

/**
 * Runs a command line in this process, which takes a fraction of the time of starting one. A command that
 * goes on until a signal gets one once it has printed something, and `meanwhile` is repeated until then.
 */
export async function runInline(args, meanwhile = undefined) {
  const output = { stdout: '', stderr: '' };
  const spies = Object.keys(output).map((stream) =>
    vi.spyOn(process[stream], 'write').mockImplementation((text) => {
      output[stream] += text;
      return true;
    }),
  );
  const nudges = meanwhile && setInterval(() => (output.stdout ? process.emit('SIGHUP') : meanwhile()), 20);
  try {
    await run(args);
    return { code: process.exitCode ?? 0, ...output };
  } finally {
    clearInterval(nudges);
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}

export const flagsOf = ({ url, options }) =>
  Object.entries({ url, ...options }).flatMap(([name, value]) => [`--${name}`, value]);
