import { type Expression, sql } from 'kysely';
import { sweep } from '../../db/sweep.js';
import type { Tables } from '../tables.js';

/** A watcher is dropped once it has left this many batches of events unread for this long, or any for a month. */
const behind = { batches: 1000, ms: 300_000 };
const abandonedMs = 30 * 86_400_000;

export const sweeps = [
  sweep('jobAliases', 'alias', ({ now }) => sql`expires_at <= ${now}`),
  sweep('jobReceipts', 'jobId', ({ now }) => sql`expires_at <= ${now}`),
  sweep('rateMarks', 'expiresAt', ({ now }) => sql`expires_at < ${now}`),

  sweep<Tables>('watchers', 'id', ({ now }, db) => {
    const unread = db
      .selectFrom('jobEvents')
      .select('at')
      .where(sql<boolean>`watcher = watchers.id`)
      .orderBy('seq')
      .limit(sql.lit(1));
    const isOld = (at: Expression<unknown>, ms: number) => sql`${at} + ${sql.lit(ms)} < ${now}`;
    return sql`(${isOld(unread.offset(sql.lit(behind.batches)), behind.ms)} or ${isOld(unread, abandonedMs)})`;
  }),

  sweep<Tables>('jobEvents', 'seq', (_, db) => sql`watcher not in ${db.selectFrom('watchers').select('id')}`),
];
