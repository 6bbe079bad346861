import type { SqlClient } from '../db/connect.js';
import type { Clock } from '../support/clock.js';
import { WaybillError } from '../support/errors.js';
import { application } from '../support/service.js';
import type { AddRequest, AddResponse } from './messages.js';

export type AddWithin = (client: SqlClient, parts: AddRequest[]) => Promise<AddResponse>;

const notPostgres =
  'tx works only when Waybill is opened on the same PostgreSQL database, with a postgres:// URL. Here, add the job after your commit.';

/** The rule of every add, run in the application's thread, since its client can't cross to the engine's. */
export function borrowedAdds(schema: string | undefined, clock: Clock | undefined): AddWithin {
  let loading: ReturnType<typeof load> | undefined;
  return async (client, parts) => {
    if (schema === undefined) throw new WaybillError('INVALID_ARGUMENT', notPostgres);
    loading ??= load(schema, clock);
    const { borrower, addJobs } = await loading;
    const [response] = await borrower.run(client, (tx) => addJobs(tx, [{ caller: application, parts }]));
    return response as AddResponse;
  };
}

/** Most applications never use it, and their thread is spared the rules. */
async function load(schema: string, clock: Clock | undefined) {
  const [{ borrow }, { addJobs }, { chores }] = await Promise.all([
    import('../db/connect.js'),
    import('./rules/add.js'),
    import('./rules/follow-up.js'),
  ]);
  return { borrower: await borrow(schema, chores, clock), addJobs };
}
