import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { type Node, parseDocument, visit } from 'yaml';
import { demand, messageOf, WaybillError } from '../support/errors.js';

/** Slips that the parser describes in words that don't lead to them. */
const slips: [RegExp, string][] = [
  [/^\s*\/\//m, 'A comment starts with #, not //.'],
  [/^```/m, 'Remove the ``` lines.'],
  [/\u00a0/, 'It has a no-break space, as text from a web page may. Use a plain one.'],
];

/** Left empty, these would put the data somewhere else. Any other key that is left empty is as good as absent. */
const places = ['url', 'schema', 'blobs'];

/** The settings in a YAML or JSON file, as yet unchecked. */
export async function parseConfigFile(path: string): Promise<object> {
  let text = '';
  let content: unknown;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
    content = parse(text.replace(/\r\n?/g, '\n'));
  } catch (error) {
    const reason = messageOf(error);
    const [, hint = ''] = slips.find(([slip]) => slip.test(text)) ?? [];
    throw new WaybillError('INVALID_ARGUMENT', `Can't read ${path} as UTF-8 YAML or JSON: ${reason}. ${hint}`.trim());
  }
  demand(
    typeof content === 'object' && !Array.isArray(content),
    `${path} must hold settings, as in "grpc: 127.0.0.1:7420"`,
  );
  return Object.fromEntries(
    Object.entries(content ?? {}).filter(([key, value]) => value !== null || places.includes(key)),
  );
}

/** Refuses what other programs would fill in, since here it would become a folder's name or a token. */
function parse(text: string): unknown {
  const document = parseDocument(text);
  const [trouble] = [...document.errors, ...document.warnings];
  // What follows a colon quotes the file, which may hold a password.
  if (trouble) throw new Error(trouble.message.split('\n')[0]?.replace(/: .*(?= at line \d)|:$/g, ''));
  const lineOf = ({ range }: Node) => text.slice(0, range?.[0]).split('\n').length;
  visit(document, {
    Alias(_, alias, ancestors) {
      const anchored = alias.resolve(document);
      if (!anchored)
        throw new Error(`line ${lineOf(alias)} has an alias with no anchor. Quote a value that starts with *`);
      if (ancestors.includes(anchored)) throw new Error(`line ${lineOf(alias)} makes a setting hold itself`);
    },
    Scalar(_, scalar) {
      if (!/\$\{\w+.*\}|^\$[A-Z_]+(\/|$)/.test(String(scalar.value))) return;
      throw new Error(
        `line ${lineOf(scalar)} has a variable, and none is filled in. Give the value, or use a flag's WAYBILL_ variable`,
      );
    },
  });
  return document.toJS();
}

/** A path in the file `config` is relative to it. A URL, a mistyped one or PEM text is left for its reader. */
export function locate(config: string, name: string | undefined): string | undefined {
  if (!name || /^\w\w+:|^:memory:$|\bpassword=|-----BEGIN/.test(name)) return name;
  return /^~(\/|$)/.test(name) ? join(homedir(), name.slice(1)) : resolve(dirname(config), name);
}
