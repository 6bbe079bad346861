import { releaseLoans } from '../../blobs/rules/keeping.js';
import type { Transaction } from '../../db/transaction.js';
import { recordOutcomes, settledAmong } from '../../queue/relay/away.js';
import { acceptJobs, inquire, type Refusal } from '../../queue/relay/receive.js';
import type { Fetcher } from '../files/fetcher.js';
import type { ForwardRequest } from '../messages.js';
import { type Peer, writeFor } from '../peer.js';
import type { Handlers } from '../wire/connection.js';
import { answerAudit } from './audit.js';
import { asDead } from './refusals.js';
import { Unloader } from './unloader.js';

/** Takes a peer's jobs, and the outcomes of those that it was given. */
export function receiverHandlers(peer: Peer, fetcher: Fetcher): Handlers {
  const { context, caller, supplier } = peer;
  const unloader = new Unloader(peer, fetcher);
  const toOutcomes = (tx: Transaction, refusals: Refusal[]) =>
    refusals.map(([job, reason]) => asDead(job, reason, tx.now));
  /** Their files now have references of their own. */
  const endLoans = (tx: Transaction, jobs: { id: string; files?: object }[]) =>
    releaseLoans(
      tx,
      supplier,
      jobs.filter(({ files }) => files).map(({ id }) => id),
    );

  /** One batch at a time, and none after one that has failed, or a key's jobs could change places. */
  let last: Promise<unknown> = Promise.resolve();
  function inOrder<Result>(rule: (tx: Transaction) => Promise<Result>): Promise<Result> {
    const result = last.then(() => writeFor(peer, rule));
    last = result;
    return result;
  }

  async function accept(tx: Transaction, { queue, now, jobs }: ForwardRequest) {
    const barred = peer.refusalOf(queue);
    // By a clock that is behind the sender's, a job would start too late.
    const behindMs = Math.max(0, now - tx.now);
    const timed =
      behindMs === 0
        ? jobs
        : jobs.map((job) => (job.startBy === undefined ? job : { ...job, startBy: job.startBy - behindMs }));
    const refusals = barred ? jobs.map((job): Refusal => [job, barred]) : await acceptJobs(tx, peer, queue, timed);
    await endLoans(tx, jobs);
    return { jobs: toOutcomes(tx, refusals), loop: refusals.find(([, { code }]) => code === 'FORWARDING_LOOP')?.[1] };
  }

  return {
    async forward(request) {
      const { jobs, loop } = await inOrder((tx) => accept(tx, request));
      if (loop) context.report(loop);
      return { jobs };
    },

    audit: (request) => answerAudit(peer, request),
    settled: async ({ jobs }) => ({ jobs: await context.db.read((tx) => settledAmong(tx, peer.works, jobs)) }),

    inquire: ({ jobs, cancel }) =>
      inOrder(async (tx) => {
        const { lacking, refusals } = await inquire(tx, peer, jobs, cancel);
        return { lacking, refused: toOutcomes(tx, refusals) };
      }),

    return: ({ jobs }) =>
      writeFor(peer, async (tx) => {
        await recordOutcomes(tx, peer.numbers, caller, jobs);
        await endLoans(tx, jobs);
        return {};
      }),

    prepare: (request) => unloader.prepare(request),
  };
}
