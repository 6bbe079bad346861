import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Wish } from '../messages.js';
import { bulk, type MemberRow } from '../tables.js';
import { topics } from '../topics.js';
import { renewChecksums } from './checksums.js';
import { lockMembers, saveMembers } from './members.js';
import { nextToken } from './next-token.js';

/** A choice of owner for a key that was free when it was read, with `lastToken`. */
export interface Claim {
  id: string;
  wish: Wish;
  member: MemberRow;
  missedGroup: string | undefined;
  lastToken: number;
  /** Set when it is stored. */
  token: number;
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
export async function storeClaims(tx: Transaction, claims: Claim[], idleAt: number | null): Promise<Claim[]> {
  if (claims.length === 0) return [];
  const memberIds = claims.map(({ member }) => member.id);
  const locked = await lockMembers(tx, memberIds);

  let rows = [];
  // In one order, so that two transactions that claim the same keys can't deadlock.
  for (const claim of claims.sort((a, b) => (a.id < b.id ? -1 : 1))) {
    const { id, wish, member, lastToken } = claim;
    const current = locked.get(member.id);
    if (!current?.available || current.clientId === null || current.keys >= (member.capacity ?? Infinity)) continue;
    current.keys++;
    claim.token = nextToken(tx, lastToken);
    const labels = wish.labels.length > 0 ? JSON.stringify(wish.labels) : null;
    rows.push({
      id,
      member: member.id,
      token: claim.token,
      lastToken,
      version: ++current.version,
      labels,
      claim,
      current,
    });
  }

  const written = await tx.all(upsertClaims, { idleAt, rows });
  if (written.length < rows.length) {
    const won = new Set(written.map(({ id }) => id));
    for (const { id, current } of rows) if (!won.has(id)) current.keys--;
    rows = rows.filter(({ id }) => won.has(id));
  }
  saveMembers(tx, locked);
  renewChecksums(
    tx,
    rows.map(({ claim }) => claim.wish.key),
  );
  if (idleAt !== null) tx.notify(topics.idle);
  return rows.map(({ claim }) => claim);
}
