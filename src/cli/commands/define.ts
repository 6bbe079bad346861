import { type Command, Option } from 'commander';

/** Digits become a number. Anything else goes on as text, for the library to read or refuse. */
export const numeric = (text: string) => (/^-?\d+$/.test(text) ? Number(text) : text);

/** An option that the environment can also give: --tls-ca as WAYBILL_TLS_CA. */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`WAYBILL_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

/** Adds a command that takes the shared options, and has examples in its help. */
export function define(parent: Command, usage: string, description: string, ...examples: string[]): Command {
  return withExamples(
    parent.command(usage).description(description).configureHelp({ showGlobalOptions: true }),
    ...examples,
  );
}

/**
 * Makes actions of a module's functions, which take any `fixed` values, the command's arguments, and then all flags.
 * The module is loaded only when one runs, which keeps `--help` quick.
 */
export function actionsOf<Module>(load: () => Promise<Module>) {
  return (name: keyof Module, ...fixed: string[]) =>
    async function (this: Command): Promise<void> {
      const run = (await load())[name] as (...args: unknown[]) => Promise<void>;
      await run(...fixed, ...this.processedArgs, this.optsWithGlobals());
    };
}
