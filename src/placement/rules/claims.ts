import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped } from '../../support/scope.js';
import { bulk } from '../tables.js';
import { topics } from '../topics.js';
import { renewChecksums } from './checksums.js';
import { lockMembers, saveMembers } from './members.js';
import { nextToken } from './next-token.js';
import type { Ownership } from './owners.js';

/** A choice of owner for a key that was free when it was read, with `lastToken`. Storing it sets `token` and `checksum`. */
export interface Claim extends Ownership {
  key: string;
  labels: string[];
  lastToken: number;
}

const columns = {
  id: 'text',
  member: 'integer',
  token: 'integer',
  lastToken: 'integer',
  version: 'integer',
  labels: 'text?',
} as const;

const upsertClaims = bulk(columns, (db, input, $: Params<{ idleAt: number | null }>) =>
  db
    .insertInto('assignments')
    .columns(['id', 'member', 'token', 'lastToken', 'version', 'labels', 'idleAt'])
    .expression(sql`select *, ${$.idleAt} from ${input} where true`)
    .onConflict((conflict) =>
      conflict
        .column('id')
        .doUpdateSet(({ ref }) => ({
          member: ref('excluded.member'),
          token: ref('excluded.token'),
          lastToken: ref('excluded.lastToken'),
          version: ref('excluded.version'),
          labels: ref('excluded.labels'),
          idleAt: ref('excluded.idleAt'),
          ask: null,
          freedAt: null,
        }))
        .whereRef('assignments.token', '=', 'excluded.lastToken'),
    )
    .returning('id'),
);

/** Stores, and gives, each claim whose member still has room and whose key nobody has taken since it was read. */
export async function storeClaims(
  tx: Transaction,
  pool: string,
  claims: Claim[],
  idleAt: number | null,
): Promise<Claim[]> {
  if (claims.length === 0) return [];
  const memberIds = claims.map(({ member }) => member.id);
  const locked = await lockMembers(tx, memberIds);

  let rows = [];
  // In one order, so that two transactions that claim the same keys can't deadlock.
  for (const claim of claims.sort((a, b) => (a.key < b.key ? -1 : 1))) {
    const { key, labels, member, lastToken } = claim;
    const current = locked.get(member.id);
    if (!current?.available || current.clientId === null || current.keys >= (member.capacity ?? Infinity)) continue;
    current.keys++;
    claim.token = nextToken(tx, lastToken);
    rows.push({
      id: scoped(pool, key),
      member: member.id,
      token: claim.token,
      lastToken,
      version: ++current.version,
      labels: labels.length > 0 ? JSON.stringify(labels) : null,
      claim,
      current,
    });
  }

  const keys = rows.map(({ claim }) => claim.key);
  // Checksums are read once the keys are ours, so that each is its last owner's last word.
  const [written, checksums] = await Promise.all([tx.all(upsertClaims, { idleAt, rows }), renewChecksums(tx, keys)]);
  if (written.length < rows.length) {
    const won = new Set(written.map(({ id }) => id));
    for (const { id, current } of rows) if (!won.has(id)) current.keys--;
    rows = rows.filter(({ id }) => won.has(id));
  }
  saveMembers(tx, locked);
  for (const { claim } of rows) claim.checksum = checksums.get(claim.key) ?? null;
  if (idleAt !== null) tx.notify(topics.idle);
  return rows.map(({ claim }) => claim);
}
