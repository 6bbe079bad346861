import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { hashSecret } from '../../support/secrets.js';
import { type PlacementTables, statement } from '../tables.js';

interface Shown {
  name: string;
  secret: string;
}

type Sought = Params<{ name: string; hash: string; now: number }>;

const isValid = ($: Sought) => sql<boolean>`hash = ${$.hash} and name = ${$.name} and expires_at > ${$.now}`;

const insertPermit = statement((db, $: Params<PlacementTables['permits']>) =>
  db.insertInto('permits').values({ hash: $.hash, name: $.name, json: $.json, expiresAt: $.expiresAt }),
);
const selectPermit = statement((db, $: Sought) => db.selectFrom('permits').select('json').where(isValid($)));
const deletePermit = statement((db, $: Sought) => db.deleteFrom('permits').where(isValid($)).returning('json'));

export function issuePermit(tx: Transaction, { name, secret }: Shown, json: string, ttlMs: number): void {
  tx.run(insertPermit, { name, hash: hashSecret(secret), json, expiresAt: tx.now + ttlMs });
}

export async function readPermit(tx: Transaction, { name, secret }: Shown): Promise<{ json?: string }> {
  return (await tx.first(selectPermit, { name, hash: hashSecret(secret), now: tx.now })) ?? {};
}

export async function redeemPermit(tx: Transaction, { name, secret }: Shown): Promise<{ json?: string }> {
  return (await tx.first(deletePermit, { name, hash: hashSecret(secret), now: tx.now })) ?? {};
}
