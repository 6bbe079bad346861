import type { Kysely } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Hold } from '../messages.js';
import type { Tables } from '../tables.js';

export type Held = Hold & { queue: string; clientId: number };

/** Begins an update that changes a running job only while that client holds it under that token. */
export function updateHeld(db: Kysely<Tables>, $: Params<Held>) {
  return db
    .updateTable('jobs')
    .where('id', '=', $.id)
    .where('queue', '=', $.queue)
    .where('holder', '=', $.clientId)
    .where('token', '=', $.token);
}
