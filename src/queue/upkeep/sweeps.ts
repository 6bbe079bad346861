import { sql } from 'kysely';
import { sweep } from '../../db/sweep.js';
import { maxUnreadMs } from '../rules/events.js';
import type { Tables } from '../tables.js';

export const sweeps = [
  sweep('jobAliases', ['alias'], ({ now }) => sql`expires_at <= ${now}`),
  sweep('rateMarks', ['meter', 'total'], ({ now }) => sql`expires_at < ${now}`),

  sweep<Tables>('watchers', ['id'], ({ now }, db) => {
    const oldest = db.selectFrom('jobEvents').select('at').where(sql<boolean>`watcher = watchers.id`).orderBy('seq');
    return sql`${oldest.limit(sql.lit(1))} + ${sql.lit(maxUnreadMs)} < ${now}`;
  }),

  sweep<Tables>('jobEvents', ['seq'], (_, db) => sql`watcher not in ${db.selectFrom('watchers').select('id')}`),
];
