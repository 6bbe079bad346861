import type { Params } from '../db/statement.js';
import type { Transaction } from '../db/transaction.js';
import { WaybillError } from '../support/errors.js';
import { canonicalize } from '../support/key-expr.js';
import { checkName, quote } from '../support/names.js';
import { actions, type CreateTokenRequest, type Token } from './messages.js';
import { statement, type TokenRow } from './tables.js';

const columns = ['name', 'hash', 'rights', 'issuedAt'] as const;

const insertToken = statement((db, $: Params<TokenRow>) =>
  db
    .insertInto('tokens')
    .values({ name: $.name, hash: $.hash, rights: $.rights, issuedAt: $.issuedAt })
    .onConflict((conflict) => conflict.column('name').doNothing())
    .returning('name'),
);

const updateHash = statement((db, $: Params<Omit<TokenRow, 'rights'>>) =>
  db.updateTable('tokens').set({ hash: $.hash, issuedAt: $.issuedAt }).where('name', '=', $.name).returning('name'),
);

const deleteToken = statement((db, $: Params<{ name: string }>) =>
  db.deleteFrom('tokens').where('name', '=', $.name).returning('name'),
);

const selectAll = statement((db) => db.selectFrom('tokens').select(columns).orderBy('name'));

const selectByHash = statement((db, $: Params<{ hashes: string[] }>, dialect) =>
  db.selectFrom('tokens').select(columns).where(dialect.among('hash', $.hashes)),
);

const selectByName = statement((db, $: Params<{ name: string }>) =>
  db.selectFrom('tokens').select(columns).where('name', '=', $.name),
);

export async function createToken(tx: Transaction, request: CreateTokenRequest, hash: string): Promise<void> {
  const { name, admin } = request;
  checkName('token', name);
  const allowed = actions.map((action) => [action, (request.allow?.[action] ?? []).map(canonicalize)] as const);
  if (!admin && allowed.every(([, patterns]) => patterns.length === 0)) {
    throw new WaybillError('INVALID_ARGUMENT', `A token must allow something: any of ${actions.join(', ')}, or admin.`);
  }

  const rights = JSON.stringify({ admin, allow: Object.fromEntries(allowed) });
  if (await tx.first(insertToken, { name, hash, rights, issuedAt: tx.now })) return;
  throw new WaybillError('ALREADY_EXISTS', `There is a token named ${quote(name)} already. Rotate it, or revoke it.`);
}

export async function rotateToken(tx: Transaction, name: string, hash: string): Promise<void> {
  if (!(await tx.first(updateHash, { name: checkName('token', name), hash, issuedAt: tx.now }))) throw unknown(name);
}

export async function revokeToken(tx: Transaction, name: string): Promise<void> {
  if (!(await tx.first(deleteToken, { name: checkName('token', name) }))) throw unknown(name);
}

export async function listTokens(tx: Transaction): Promise<Token[]> {
  return (await tx.all(selectAll, {})).map(toToken);
}

export async function findTokens(tx: Transaction, { hashes, name }: { hashes: string[]; name?: string }) {
  const rows = await (name === undefined ? tx.all(selectByHash, { hashes }) : tx.all(selectByName, { name }));
  return rows.map((row) => ({ hash: row.hash, token: toToken(row) }));
}

function toToken({ name, rights, issuedAt }: TokenRow): Token {
  return { name, ...JSON.parse(rights), issuedAt };
}

function unknown(name: string): WaybillError {
  return new WaybillError('NOT_FOUND', `There is no token named ${quote(name)}. List them to see their names.`);
}
