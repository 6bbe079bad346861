import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { quote } from '../../support/names.js';
import type { Caller } from '../../support/service.js';
import { carryInputs, weightOfInputs } from '../rules/carried-inputs.js';
import { storeFiles } from '../rules/files.js';
import { type Entry, insertJobs } from '../rules/insert.js';
import { applyTo } from '../rules/manage.js';
import { findReceipts } from '../rules/receipts.js';
import { hasEnded } from '../states.js';
import { type JobRow, phases, statement } from '../tables.js';
import { topics } from '../topics.js';
import type { ForwardedJob, Ticket } from './messages.js';
import { hopsOf } from './outgoing.js';

/** A peer that gives this node jobs. */
export interface Sender {
  number: number;
  /** The `origin` of its jobs. */
  name: string;
  /** Owns them here. */
  caller: Caller;
}

export type Refusal = [job: Ticket, reason: WaybillError];

type Known = Pick<JobRow, 'id' | 'queue' | 'owner' | 'state' | 'sender' | 'ticket' | 'round' | 'owed' | 'settings'>;

const lockKnown = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('jobs')
    .select(['id', 'queue', 'owner', 'state', 'sender', 'ticket', 'round', 'owed', 'settings'])
    .where(dialect.among('id', $.ids))
    .modifyEnd(dialect.lock),
);

const owe = statement((db, $: Params<Ticket & { sender: number }>) =>
  db
    .updateTable('jobs')
    .set({ sender: $.sender, ticket: $.ticket, round: $.round, owed: phases.plain })
    .where('id', '=', $.id),
);

/** Stores the jobs that this node has never had, and gives those that it can't take. */
export async function acceptJobs(
  tx: Transaction,
  from: Sender,
  queue: string,
  jobs: ForwardedJob[],
): Promise<Refusal[]> {
  const { fresh, strangers, spent } = await recognise(tx, from, jobs, queue);
  const entries = fresh.map((job): Entry => {
    const { id, ticket, round, inputs, settings, keyScope, hops } = job;
    const marks = { carriesInputs: inputs.length > 0 || undefined, hops: hops > 0 ? hops + 1 : undefined };
    const own = inputs.length + hops === 0 ? job : { ...job, settings: { ...settings, ...marks } };
    const arrival = { ticket, round, keyScope, inputBytes: weightOfInputs(inputs) };
    return { id, job: own, queue, caller: from.caller, skipped: false, arrival };
  });
  insertJobs(tx, entries, { origin: from.name, sender: from.number, owed: phases.plain });
  carryInputs(tx, fresh);
  await storeFiles(tx, entries);
  return [...strangers.map(([job, known]): Refusal => [job, strangerError(known, queue)]), ...spent];
}

/** Tells a sender which of its jobs this node lacks, and which it will never answer for. With `cancel` it ends the rest. */
export async function inquire(tx: Transaction, from: Sender, tickets: Ticket[], cancel: boolean) {
  const { fresh, strangers, spent, own } = await recognise(tx, from, tickets);
  if (cancel) await applyTo(tx, 'cancel', own);
  return { lacking: [...fresh, ...strangers.map(([job]) => job)].map(({ id }) => id), refusals: spent };
}

/** Ends jobs whose sender has had their outcomes, as it has if this node was restored from before they ran. */
export async function cancelSettled(tx: Transaction, from: Sender, settled: Ticket[]): Promise<void> {
  const rounds = new Map(settled.map(({ id, round }) => [id, round]));
  const known = await tx.all(lockKnown, { ids: [...rounds.keys()] });
  const ids = known
    .filter(({ id, sender, round }) => sender === from.number && round === rounds.get(id))
    .map(({ id }) => id);
  await applyTo(tx, 'cancel', ids);
}

/**
 * Sorts out jobs by what this node knows of their ids. The outcomes of the sender's own are owed to it
 * again, since it may have been restored, and those that it has retried since they ended run again.
 */
async function recognise<Job extends Ticket & { hops?: number }>(
  tx: Transaction,
  from: Sender,
  jobs: Job[],
  queue?: string,
) {
  const ids = jobs.map(({ id }) => id);
  const [rows, receipts] = await Promise.all([tx.all(lockKnown, { ids }), findReceipts(tx, ids)]);
  const stored = new Map<string, Known>(rows.map((row) => [row.id, row]));
  const sorted = {
    fresh: [] as Job[],
    own: [] as string[],
    strangers: [] as [Job, Known | undefined][],
    spent: [] as Refusal[],
  };
  const retried: string[] = [];

  for (const job of jobs) {
    const [known, receipt] = [stored.get(job.id), receipts.get(job.id)];
    if (known ? !isFrom(from, known, queue, job.hops) : receipt && receipt.owner !== from.caller.name)
      sorted.strangers.push([job, known]);
    else if (known) {
      sorted.own.push(job.id);
      if (job.round > Number(known.round) && hasEnded(known.state)) retried.push(job.id);
      if (isOwedAs(known, from, job)) continue;
      tx.run(owe, { id: job.id, ticket: job.ticket, round: job.round, sender: from.number });
      tx.notify(topics.ended(known.queue));
    } else if (receipt && job.round <= receipt.round) sorted.spent.push([job, spentError(receipt.state)]);
    else sorted.fresh.push(job);
  }
  await applyTo(tx, 'retry', retried);
  return sorted;
}

/** A sender may come back under a new number. But a job that this node has passed on, and that has come further since, has gone round. */
function isFrom({ number, caller }: Sender, known: Known, queue = known.queue, hops?: number): boolean {
  const sameSender =
    known.sender === number ||
    (known.sender !== null && (known.state !== 'forwarded' || hops === hopsOf(known.settings) - 1));
  return sameSender && known.owner === caller.name && known.queue === queue;
}

function isOwedAs({ owed, sender, ticket, round }: Known, from: Sender, job: Ticket): boolean {
  return owed !== null && sender === from.number && ticket === job.ticket && round === job.round;
}

function strangerError(known: Known | undefined, queue: string): WaybillError {
  if (known?.state !== 'forwarded' || known.queue !== queue) {
    return new WaybillError(
      'ALREADY_EXISTS',
      "The other node has a job with this id from another token. If this link's token has changed its name, that is this job, and it may still run there.",
    );
  }
  return new WaybillError(
    'FORWARDING_LOOP',
    `The queue ${quote(queue)} is forwarded in a loop: a job has come back to a node that passed it on. Take the queue off one of the links.`,
  );
}

function spentError(state: string): WaybillError {
  return new WaybillError(
    'EXPIRED',
    `This job has been there before and ended as ${state}, but its outcome has been pruned. retry() runs it again.`,
  );
}
