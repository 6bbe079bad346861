import type { Allow, IssuedToken } from '../index.js';
import { present } from '../support/options.js';
import { actions } from '../tokens/messages.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { print, table, toJson } from './terminal.js';

export async function create(name: string, flags: SharedFlags & Allow & { admin?: boolean }): Promise<void> {
  const allow = present(Object.fromEntries(actions.map((action) => [action, flags[action]])));
  const issued = await withWaybill(flags, { thread: false }, ({ tokens }) =>
    tokens.create({ name, allow, admin: flags.admin }),
  );
  return printIssued(issued, flags);
}

export async function rotate(name: string, flags: SharedFlags): Promise<void> {
  return printIssued(await withWaybill(flags, briefly, ({ tokens }) => tokens.rotate(name)), flags);
}

export async function revoke(name: string, flags: SharedFlags): Promise<void> {
  await withWaybill(flags, briefly, ({ tokens }) => tokens.revoke(name));
  return print(flags.json ? toJson({ revoked: name }) : `Revoked ${name}.`);
}

export async function list(flags: SharedFlags): Promise<void> {
  const records = await withWaybill(flags, briefly, ({ tokens }) => tokens.list());
  if (flags.json) return print(toJson(records));
  const rows = records.map(({ name, admin, allow, issuedAt }) => {
    const rights = Object.entries(allow).map(([action, patterns]) => `${action} ${patterns.join(' ')}`);
    return [name, issuedAt.toISOString(), admin ? 'everything' : rights.join('; ')];
  });
  return print(rows.length > 0 ? table(['name', 'issued', 'may'], rows) : 'No tokens.');
}

function printIssued(issued: IssuedToken, { json }: SharedFlags): Promise<void> {
  return print(json ? toJson(issued) : issued.token);
}
