import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { dayMs } from '../format/days.js';
import type { DestinationMessage } from '../messages.js';
import { notices } from '../notices.js';
import { maxWindowMs } from '../settings.js';
import { bulk, statement } from '../tables.js';

/** After this no shuffler would take it. */
const envelopeLifeMs = maxWindowMs + 2 * dayMs;

const envelopesPerPage = 16;

type ByUrl = Params<{ url: string }>;

const upsertDestination = statement((db, $: Params<{ url: string; settings: string }>) =>
  db
    .insertInto('outboxDestinations')
    .values({ url: $.url, settings: $.settings })
    .onConflict((conflict) => conflict.column('url').doUpdateSet({ settings: $.settings })),
);

const insertEnvelopes = bulk({ url: 'text', envelope: 'bytes?', expiresAt: 'integer' }, (db, input) =>
  db.insertInto('outboxEnvelopes').columns(['url', 'envelope', 'expiresAt']).expression(sql`select * from ${input}`),
);

/** Those that have envelopes. */
export const selectDestinations = statement((db) => {
  const first = db
    .selectFrom('outboxEnvelopes')
    .select('seq')
    .where('url', '=', sql.ref<string>('outboxDestinations.url'))
    .orderBy('seq')
    .limit(sql.lit(1));
  return db.selectFrom('outboxDestinations').selectAll().where(first, 'is not', null);
});

export const selectEnvelopes = statement((db, $: Params<{ url: string; after: number }>) =>
  db
    .selectFrom('outboxEnvelopes')
    .select(['seq', 'expiresAt', sql<Uint8Array>`envelope`.as('envelope')])
    .where('url', '=', $.url)
    .where('seq', '>', $.after)
    .orderBy('seq')
    .limit(sql.lit(envelopesPerPage)),
);

export const countEnvelopes = statement((db, $: ByUrl) =>
  db.selectFrom('outboxEnvelopes').select(sql<number>`count(*)`.as('pending')).where('url', '=', $.url),
);

const deleteEnvelopes = statement((db, $: Params<{ url: string; seqs: number[] }>, dialect) =>
  db.deleteFrom('outboxEnvelopes').where('url', '=', $.url).where(dialect.among('seq', $.seqs)),
);

/** A destination's latest settings also serve the envelopes that are waiting for it. */
export async function addEnvelopes(
  tx: Transaction,
  added: { to: DestinationMessage; envelope: Uint8Array }[],
): Promise<undefined> {
  for (const [url, to] of new Map(added.map(({ to }) => [to.url, to]))) {
    tx.run(upsertDestination, { url, settings: JSON.stringify(to) });
  }
  const expiresAt = tx.now + envelopeLifeMs;
  tx.run(insertEnvelopes, { rows: added.map(({ to, envelope }) => ({ url: to.url, envelope, expiresAt })) });
  tx.notify(notices.outboxFilled);
}

export function removeEnvelopes(tx: Transaction, url: string, seqs: number[]): void {
  tx.run(deleteEnvelopes, { url, seqs });
  tx.notify(notices.outboxSent);
}
