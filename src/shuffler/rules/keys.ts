import { generateKeyPairSync } from 'node:crypto';
import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { demand } from '../../support/errors.js';
import { formatKey, type Role } from '../format/layers.js';
import { type KeyRow, statement } from '../tables.js';
import { readTopics } from './topics.js';

const selectKeys = statement((db, $: Params<{ role: Role; now: number }>) =>
  db
    .selectFrom('reportKeys')
    .select(['generation', 'publicKey', 'privateKey'])
    .where('role', '=', $.role)
    .where(sql<boolean>`(expires_at is null or expires_at > ${$.now})`)
    .orderBy('generation', 'desc'),
);

/** Of two engines that make a key at once, one's is kept, and both then read that. */
const insertKey = statement((db, $: Params<Omit<KeyRow, 'expiresAt'>>) =>
  db
    .insertInto('reportKeys')
    .values({ role: $.role, generation: $.generation, publicKey: $.publicKey, privateKey: $.privateKey })
    .onConflict((conflict) => conflict.doNothing()),
);

const expireKeys = statement((db, $: Params<{ role: Role; generation: number; expiresAt: number }>) =>
  db
    .updateTable('reportKeys')
    .set({ expiresAt: $.expiresAt })
    .where('role', '=', $.role)
    .where('generation', '<=', $.generation)
    .where(sql<boolean>`(expires_at is null or expires_at > ${$.expiresAt})`),
);

/** The keys that still work, the present one first. */
export function readKeys(tx: Transaction, role: Role) {
  return tx.all(selectKeys, { role, now: tx.now });
}

/** Senders who pinned an analyzer's key from here would seal their values for the shuffler. */
async function refuseMereShuffler(tx: Transaction): Promise<void> {
  const topics = await readTopics(tx);
  demand(
    topics.length === 0 ||
      topics.some(({ analyzer, shuffler }) => analyzer || JSON.parse(shuffler ?? '{}').development),
    "This node shuffles, and analyzes nothing. Get the analyzer's key from the analyzer, or declare a topic to analyze first",
  );
}

async function addKey(tx: Transaction, role: Role, generation: number) {
  if (role === 'analyzer' && generation === 1) await refuseMereShuffler(tx);
  const { x: publicKey = '', d: privateKey = '' } = generateKeyPairSync('x25519').privateKey.export({ format: 'jwk' });
  tx.run(insertKey, { role, generation, publicKey, privateKey });
  return readKeys(tx, role);
}

/** The two methods that the shuffler's and the analyzer's services share. */
export function keyMethods(db: Database, role: Role) {
  const reply = ([present]: Pick<KeyRow, 'publicKey'>[]) => ({ publicKey: formatKey(role, present?.publicKey ?? '') });
  return {
    async getKey() {
      const keys = await db.read((tx) => readKeys(tx, role));
      return reply(keys.length > 0 ? keys : await db.write((tx) => addKey(tx, role, 1)));
    },

    rotateKey: ({ overlapMs }: { overlapMs: number }) =>
      db.write(async (tx) => {
        const generation = (await readKeys(tx, role))[0]?.generation ?? 0;
        tx.run(expireKeys, { role, generation, expiresAt: tx.now + overlapMs });
        return reply(await addKey(tx, role, generation + 1));
      }),
  };
}
