import type { Kysely } from 'kysely';
import type { Files } from '../../blobs/messages.js';
import type { Dialect } from '../../db/dialect.js';
import { rowRef } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { keyOf, keyScopeOf } from '../rules/lines.js';
import { type Moving, type Ties, tieColumns } from '../rules/transition.js';
import { loadOutside } from '../rules/values.js';
import type { JobRow, Tables } from '../tables.js';
import type { ForwardedJob } from './messages.js';

const details = [
  'seq',
  'token',
  'round',
  'attempt',
  'rank',
  'runAt',
  'startBy',
  'outsideBytes',
  'settings',
  'data',
] as const;

/** A job on its way to a peer. */
export type Outgoing = Moving & Ties & Pick<JobRow, (typeof details)[number]>;

/** Without their queue and state, which whoever reads many of them knows. */
export const outgoingJobs = (db: Kysely<Tables>, dialect: Dialect) =>
  db.selectFrom('jobs').select([rowRef(dialect), 'id', ...tieColumns, ...details]);

/** About what it takes in a message. */
export function weightOfJob({ data, outsideBytes }: Outgoing): number {
  return 60 + (data?.length ?? 0) + outsideBytes;
}

export function hasInputs({ awaiting, settings }: Outgoing): boolean {
  return awaiting !== null || (settings !== null && JSON.parse(settings).carriesInputs === true);
}

/** How many links a job that came over one has crossed. */
export function hopsOf(settings: string | null): number {
  return (settings && JSON.parse(settings).hops) || 1;
}

export async function toForwarded(tx: Transaction, jobs: Outgoing[], files?: Map<string, Files>) {
  const outside = await loadOutside(
    tx,
    'data',
    jobs.filter(({ data }) => data === null).map(({ id }) => id),
  );
  return jobs.map(({ id, seq, token, attempt, rank, runAt, startBy, settings, data, line, round }) => {
    const job: ForwardedJob = {
      id,
      ticket: seq,
      round: token,
      inputs: [],
      hops: round === null ? 0 : hopsOf(settings),
    };
    if (data === null) Object.assign(job, outside.get(id));
    else job.json = data;
    if (rank !== 0) job.priority = 0 - rank;
    if (runAt > tx.now) job.runAt = runAt;
    if (startBy !== null && attempt === 0) job.startBy = startBy;
    if (line !== null) Object.assign(job, { key: keyOf(line), keyScope: keyScopeOf(line) });
    if (settings !== null) job.settings = JSON.parse(settings);
    if (files?.has(id)) job.files = files.get(id);
    return job;
  });
}
