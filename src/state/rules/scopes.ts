import { hash } from 'node:crypto';
import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { randomNumberId } from '../../support/ids.js';
import { selectAll } from '../keys.js';
import { type NodeRow, type ScopeRow, statement } from '../tables.js';
import { countIn, type Digested } from './digests.js';
import { changeNode } from './node.js';

/** The keys that match all of `expressions`, and how their digests are made. Links that agree on this share them. */
export interface Scope {
  expressions: string[];
  salt: string;
  bucketMs: number;
}

const keysAtOnce = 5000;

type OfScope = Params<{ id: number }>;

const selectScopes = statement((db) => db.selectFrom('stateScopes').select(['id', 'definition', 'builtThrough']));

const selectProgress = statement((db, $: OfScope) =>
  db.selectFrom('stateScopes').select('builtThrough').where('id', '=', $.id),
);

const upsertScope = statement((db, $: Params<ScopeRow>) =>
  db
    .insertInto('stateScopes')
    .values({ id: $.id, definition: $.definition, builtThrough: $.builtThrough })
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ builtThrough: $.builtThrough })),
);

const selectKeys = statement((db, $: Params<{ from: string; after: string; to: string }>) =>
  db
    .selectFrom('entries')
    .select(['key', 'stamp', 'tag'])
    .where('key', '>=', $.from)
    .where('key', '<=', $.to)
    .where('key', '<>', $.after)
    .orderBy('key')
    .limit(sql.lit(keysAtOnce)),
);

const deleteScope = statement((db, $: OfScope) => db.deleteFrom('stateScopes').where('id', '=', $.id));
const deleteDigests = statement((db, $: OfScope) => db.deleteFrom('stateDigests').where('scope', '=', $.id));

const definitionOf = ({ expressions, salt, bucketMs }: Scope) => JSON.stringify({ expressions, salt, bucketMs });

export function idOfScope(scope: Scope): number {
  return hash('sha256', definitionOf(scope), 'buffer').readUIntLE(0, 6);
}

function toDigested({ id, definition, builtThrough }: ScopeRow): Digested {
  const { expressions, salt, bucketMs }: Scope = JSON.parse(definition);
  const { has } = selectAll(expressions);
  if (builtThrough === null) return { id, salt, bucketMs, has };
  const last = Buffer.from(builtThrough);
  return { id, salt, bucketMs, has: (key) => has(key) && last.compare(Buffer.from(key)) >= 0 };
}

/** The scopes that writes must keep up to date, read again only when they have changed. */
export class Scopes {
  #known = { version: 0, scopes: [] as Digested[] };

  async of(tx: Transaction, { scopesVersion: version }: NodeRow): Promise<Digested[]> {
    let known = this.#known;
    if (known.version !== version) known = { version, scopes: (await tx.all(selectScopes, {})).map(toDigested) };
    this.#known = known;
    return known.scopes;
  }
}

/** Builds a new scope's digests in one scan. It takes many commits, so that other writes go on meanwhile. */
export async function buildScope(db: Database, scope: Scope, signal: AbortSignal): Promise<void> {
  const id = idOfScope(scope);
  const { from, to, has } = selectAll(scope.expressions);
  const progress = async (tx: Transaction) =>
    ((await tx.first(selectProgress, { id })) ?? { builtThrough: '' }).builtThrough;

  async function scanOn(tx: Transaction, node: NodeRow): Promise<string | null> {
    const after = await progress(tx);
    if (after === null) return null;
    const entries = await tx.all(selectKeys, { from: after || from, after, to });
    countIn(tx, [{ ...scope, id, has }], entries, []);
    const builtThrough = entries[keysAtOnce - 1]?.key ?? null;
    tx.run(upsertScope, { id, definition: definitionOf(scope), builtThrough });
    node.scopesVersion = randomNumberId();
    return builtThrough;
  }

  for (let through = await db.read(progress); through !== null; signal.throwIfAborted()) {
    through = await db.write((tx) => changeNode(tx, (node) => scanOn(tx, node)));
  }
}

/** The node's row must be locked. */
export async function dropScopesBut(tx: Transaction, node: NodeRow, needed: Set<number>): Promise<void> {
  for (const scope of await tx.all(selectScopes, {})) {
    if (needed.has(scope.id)) continue;
    tx.run(deleteScope, scope);
    tx.run(deleteDigests, scope);
    node.scopesVersion = randomNumberId();
  }
}
