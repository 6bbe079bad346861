import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { readConfig } from '../../dist/cli/config.js';
import { createProgram } from '../../dist/cli/program.js';
import { readLink } from '../../dist/links/client/options.js';
import { resolveOpen } from '../../dist/open-options.js';
import { resolveServe } from '../../dist/server/options.js';
import { temporaryFolder } from '../support/targets.js';
import { codeIn, rowsOf, textOf } from './manual.js';

// Settings are only read here. Nothing is opened, dialled or listened on.

const rows = rowsOf('docs/configuration.md')
  .filter(({ cells }) => cells.length === 4)
  .map(({ heading, cells: [name, flags, usual] }) => ({
    name: codeIn(name)[0],
    flags: codeIn(flags),
    // A default in words says that there is no one value.
    usual: /^`.*`$/.test(usual) ? parse(codeIn(usual)[0]) : undefined,
    inOpen: /of a node|open\(\)/.test(heading),
    inFile: !/open\(\)/.test(heading),
  }));
const namesOf = (some) => some.map(({ name }) => name).sort();

/** Settings with `value` under a dotted name, on top of `base`. */
function withSetting(base, name, value) {
  const [key, ...rest] = name.split('.');
  return { ...base, [key]: rest.length > 0 ? withSetting(base?.[key], rest.join('.'), value) : value };
}

/** What the server would run with, or its error. The file has one link at most. */
function fileReader() {
  const config = join(temporaryFolder(), 'waybill.json');
  return async ({ links, ...settings }) => {
    writeFileSync(config, JSON.stringify({ ...settings, links: links && [links] }));
    const { url, open, serve, level, links: read } = await readConfig({ config });
    const linked = read.map((link) => readLink(link.url, link.options));
    return { node: resolveOpen(url, open), server: resolveServe(serve), level, linked };
  };
}

const readOptions = async ({ url, ...options }) => resolveOpen(url, options);

/** A reader names the options that it knows when it refuses one that it doesn't. */
async function optionsOf(read, name = '') {
  const prefix = name && `${name}.`;
  const { message = '' } = await read(withSetting({}, `${prefix}?`, {})).catch((error) => error);
  const known = /unknown option '\?' \(the options are (.*?)\)/.exec(message)?.[1].split(', ');
  if (!known) return [name];
  const names = [];
  for (const key of known) names.push(...(await optionsOf(read, prefix + key)));
  return names.sort();
}

test('configuration.md has every option of open() and every key of the config file, and no others', async () => {
  expect(namesOf(rows.filter(({ inOpen }) => inOpen))).toEqual(await optionsOf(readOptions));
  expect(namesOf(rows.filter(({ inFile }) => inFile))).toEqual(await optionsOf(fileReader()));
});

test.each(['shuffler', 'analyzer'])("shuffler.md has every setting of the file's %s topics", async (role) => {
  const keys = (await optionsOf(fileReader(), `${role}.topic`)).map((name) => name.split('.').at(-1));
  const code = codeIn(textOf('docs/shuffler.md').replaceAll('```', '')).join(' ').split(/\W+/);
  expect(keys.length).toBeGreaterThan(3);
  expect(keys.filter((key) => !code.includes(key))).toEqual([]);
});

const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });

/** What else must be set for a setting to matter. */
const contexts = [
  [/^(schema|poolSize)$/, { url: 'postgres://db.invalid/shop' }],
  [/^insecure$/, { url: 'grpc://hub.invalid', token: 'secret' }, { grpc: '0.0.0.0:0' }],
  [/^antri/, { antri: { queue: 'tasks' } }],
  [/^cobalt/, { cobalt: { privateKey: privateKey.export({ type: 'pkcs8', format: 'pem' }) } }],
  [/^links/, { links: { url: 'grpcs://hub.invalid', token: 'secret' } }],
];

const otherThan = (value) => (typeof value === 'boolean' ? !value : Array.isArray(value) ? ['other'] : 2000);

test.each(rows.filter(({ usual }) => usual !== undefined))('the default of $name is $usual', async (row) => {
  vi.stubEnv('WAYBILL_URL', '');
  onTestFinished(() => vi.unstubAllEnvs());
  const [, forOpen = {}, forFile = forOpen] = contexts.find(([names]) => names.test(row.name)) ?? [];
  // The file has no token for a server, and reads paths from its own folder.
  const [read, context] = row.inOpen || row.name === 'url' ? [readOptions, forOpen] : [fileReader(), forFile];
  const outcome = (settings) => read(settings).catch(({ message }) => message);
  // The two parts of a rate are given together.
  const given = rows.filter(({ name }) => [name, row.name].every((each) => each.includes('rateLimit')));
  const base = given.reduce((settings, { name, usual }) => withSetting(settings, name, usual), context);

  const unset = await outcome(context);
  expect(await outcome(withSetting(base, row.name, row.usual))).toEqual(unset);
  expect(await outcome(withSetting(base, row.name, otherThan(row.usual)))).not.toEqual(unset);
});

test('configuration.md has every flag of serve with its variable, beside the setting that it is named after', () => {
  const program = createProgram();
  const options = [program, program.commands.find((command) => command.name() === 'serve')]
    .flatMap((command) => command.options)
    .filter(({ long }) => !['--version', '--json', '--config'].includes(long));
  // open() itself reads the URL's variable.
  const flagsOf = ({ long, envVar = long === '--url' ? 'WAYBILL_URL' : undefined }) => [long, envVar].filter(Boolean);

  const flagged = new Set();
  for (const { name, flags } of rows) {
    const long = `--${name.replace(/[A-Z]/g, '.$&').replaceAll('.', '-').toLowerCase()}`;
    const option = options.find((each) => each.long === long);
    expect(flags, name).toEqual(option ? flagsOf(option) : []);
    flagged.add(option);
  }
  expect(options.filter((option) => !flagged.has(option))).toEqual([]);
});
