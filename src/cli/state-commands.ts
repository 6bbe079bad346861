import type { Command } from 'commander';
import { define, numeric } from './define.js';

export function defineState(state: Command): void {
  const load = () => import('./state.js');
  define(state, 'get <key>', "print a key's value as JSON", 'waybill state get config/theme').action(
    async (key, _, command) => (await load()).get(key, command.optsWithGlobals()),
  );

  define(state, 'put <key> <json>', 'set a key', `waybill state put site/7/status '{"open":true}' --ttl 10m`)
    .option('--ttl <duration>', 'delete it after this long', numeric)
    .option('--text', 'the value is plain text')
    .action(async (key, json, _, command) => (await load()).put(key, json, command.optsWithGlobals()));

  define(state, 'ls [expression]', 'list keys and their values', "waybill state ls 'site/*/status'").action(
    async (expression, _, command) => (await load()).list(expression, command.optsWithGlobals()),
  );

  define(state, 'watch [expression]', 'print the values, and then each change', "waybill state watch 'site/**'").action(
    async (expression, _, command) => (await load()).watch(expression, command.optsWithGlobals()),
  );

  define(state, 'rm <key>', 'delete a key', 'waybill state rm config/theme', "waybill state rm --matching 'site/7/**'")
    .option('--matching', 'the key is an expression: delete all that match')
    .action(async (key, _, command) => (await load()).remove(key, command.optsWithGlobals()));
}

export function defineLinks(program: Command): void {
  const load = () => import('./links.js');
  const links = define(program, 'links', "list this node's links, in both directions", 'waybill links').action(
    async (_, command) => (await load()).list(command.optsWithGlobals()),
  );
  define(
    links,
    'forget <name>',
    'remove the record of a link, by its name or node id',
    'waybill links forget shop-7',
  ).action(async (name, _, command) => (await load()).forget(name, command.optsWithGlobals()));
  define(links, 'renew-id', 'give this node a new id, as a copy of another needs', 'waybill links renew-id').action(
    async (_, command) => (await load()).renewId(command.optsWithGlobals()),
  );
}
