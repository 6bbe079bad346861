import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import { sizeOf } from '../../blobs/format/recipe.js';
import { weightOfFiles } from '../../blobs/rules/files.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { batchLimits, firstBatch, formatBytes, limits } from '../../support/limits.js';
import type { Payload } from '../../support/payload.js';
import { weightOfInputs } from '../rules/carried-inputs.js';
import { buryWith } from '../rules/failures.js';
import { filesOf, givenTo } from '../rules/files.js';
import { readInputs } from '../rules/inputs.js';
import { send } from '../rules/moves.js';
import { transition } from '../rules/transition.js';
import { inState, type JobRow, phases, statement } from '../tables.js';
import { loadLimits } from './lanes.js';
import type { Cargo, ForwardedJob } from './messages.js';
import { hasInputs, type Outgoing, outgoingJobs, toForwarded, weightOfJob } from './outgoing.js';

// A job whose files are on their way has not been sent, so a cancel, a debounce or its expiry still acts at once.

/** How the transfer of a job's files has ended. */
export interface Loaded {
  cargo: Cargo;
  error: WaybillError | undefined;
}

/** Its job was cancelled, retried or replaced during the transfer, and so had no claim to the files for a while. */
export const isStale = (error: Loaded['error']) => error?.code === 'NOT_FOUND';

/** The first lane keeps the order of adding, since it may hold several jobs of one key. */
const selectLoadingBy = (byRank: boolean) =>
  statement((db, $: Params<{ holder: number; lane: number }>) =>
    db
      .selectFrom('jobs')
      .select(['id', 'queue', 'owner', 'origin'])
      .where(inState('forwarded'))
      .where('holder', '=', $.holder)
      .where('claim', '=', $.lane)
      .$if(byRank, (jobs) => jobs.orderBy('rank'))
      .orderBy('seq')
      .limit(sql.lit(loadLimits.jobs)),
  );
const [selectSmall, selectLarge] = [selectLoadingBy(false), selectLoadingBy(true)];

const lockLoading = statement((db, $: Params<{ holder: number; ids: string[] }>, dialect) =>
  outgoingJobs(db, dialect)
    .select(['queue', 'state', 'failures'])
    .where(dialect.among('id', $.ids))
    .where(sql<boolean>`holder + 0 = ${$.holder} and claim >= ${sql.lit(phases.loading)}`)
    .modifyEnd(dialect.lock),
);

/** The first of these jobs and their files, as many as make one load. */
export async function toLoad(
  tx: Transaction,
  jobs: Pick<JobRow, 'id' | 'queue' | 'owner' | 'origin'>[],
  which: typeof givenTo,
) {
  const files = await filesOf(
    tx,
    jobs.map(({ id }) => id),
    which,
  );
  const all = jobs.map(
    ({ id, queue, owner, origin }): Cargo => ({ job: id, queue, origin: origin ?? owner, files: files.get(id) }),
  );
  // Many tiny files count for more than their bytes.
  return firstBatch(
    all,
    ({ files }) => Math.max(sizeOf(files?.items ?? []), weightOfFiles(files) * 256),
    loadLimits.bytes,
  );
}

export async function nextJobLoad(tx: Transaction, peer: number, lane: number): Promise<Cargo[]> {
  const select = lane === phases.loading ? selectSmall : selectLarge;
  return toLoad(tx, await tx.all(select, { holder: -peer, lane }), givenTo);
}

/** Ends the jobs whose files can't go, and gives a batch of the others to send, by queue. One that has changed is loaded again. */
export async function finishLoading(tx: Transaction, peer: number, loads: Loaded[]) {
  const ids = loads.map(({ cargo }) => cargo.job);
  const [locked, files] = await Promise.all([tx.all(lockLoading, { holder: -peer, ids }), filesOf(tx, ids, givenTo)]);
  const byId = new Map(locked.map((job) => [job.id, job]));
  const sent: Outgoing[] = [];
  const inputs = new Map<string, Payload[]>();
  const halted = new Set<string | null>();
  let bytes = 0;

  for (const { cargo, error } of loads) {
    const job = byId.get(cargo.job);
    if (!job || bytes > batchLimits.bytes || halted.has(job.line)) continue;
    if (isStale(error) || !isDeepStrictEqual(files.get(job.id), cargo.files)) {
      if (job.line !== null) halted.add(job.line);
      continue;
    }
    const results = error || !hasInputs(job) ? [] : await gatherInputs(tx, job);
    if (error || !results) buryWith(tx, [job], () => error ?? tooManyInputsError());
    else {
      sent.push(job);
      inputs.set(job.id, results);
      bytes += weightOfJob(job) + weightOfInputs(results);
    }
  }

  transition(tx, send, sent, { holder: -peer });
  const batches = new Map<string, ForwardedJob[]>();
  for (const [queue, jobs] of Map.groupBy(sent, ({ queue }) => queue)) {
    const forwarded = await toForwarded(tx, jobs, files);
    batches.set(
      queue,
      forwarded.map((job) => ({ ...job, inputs: inputs.get(job.id) ?? [] })),
    );
  }
  return { batches, bytes };
}

/** Undefined if they are too much to carry. */
async function gatherInputs(tx: Transaction, { id, queue }: Outgoing): Promise<Payload[] | undefined> {
  const all: Payload[] = [];
  for (let bytes = 0; ;) {
    const { results, more } = await readInputs(tx, { id, queue, from: all.length });
    bytes += weightOfInputs(results);
    if (all.push(...results) > limits.maxJobsPerAdd || bytes > limits.maxPayloadBytes) return undefined;
    if (!more) return all;
  }
}

function tooManyInputsError(): WaybillError {
  return new WaybillError(
    'TOO_LARGE',
    `A link carries up to ${limits.maxJobsPerAdd} inputs with a job, whose results add up to ${formatBytes(limits.maxPayloadBytes)}. Gather them in steps.`,
  );
}
