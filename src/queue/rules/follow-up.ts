import type { Chore, Transaction } from '../../db/transaction.js';
import { hasEnded, type JobState } from '../states.js';
import { topics } from '../topics.js';
import { appendCounts, Tally } from './counts.js';
import { passOn, passOnLater } from './dependants.js';
import { appendEvents } from './events.js';
import { unlinkInputs } from './inputs.js';
import { advanceLines, stirredLines } from './lines.js';
import { type Change, changes, isTied, type Placed } from './transition.js';

/** A failure runs down a chain of dependants a round at a time. Past this many it goes on in upkeep. */
const maxRounds = 20;

/** Whatever must follow a change of state hooks in here, inside the same transaction. */
const followChanges: Chore<Change> = {
  backlog: changes,

  async run(tx, changed, round) {
    countAndAnnounce(tx, changed);
    await appendEvents(tx, changed);
    const ended = changed.flatMap((change) => loosenTies(tx, change));
    if (ended.length === 0) return;
    if (round < maxRounds) await passOn(tx, ended);
    else passOnLater(tx, ended);
  },
};

const followLines: Chore<Placed> = {
  backlog: stirredLines,

  async run(tx, jobs) {
    for (const [queue, ofQueue] of Map.groupBy(jobs, ({ queue }) => queue)) {
      await advanceLines(tx, queue, new Set(ofQueue.map(({ line }) => line as string)));
    }
  },
};

export const chores: Chore[] = [followChanges, followLines];

function countAndAnnounce(tx: Transaction, changed: Change[]): void {
  const tally = new Tally();
  for (const { to, jobs, existed } of changed) {
    for (const { queue, state, length } of runsOf(jobs)) {
      if (existed) tally.add(queue, state, -length, 0);
      if (to === 'deleted') tx.notify(topics.ended(queue));
      else tally.add(queue, to, length, length);
    }
    // One that goes back unstarted can expire again.
    const from = jobs[0]?.state;
    if (from === 'running' ? to === 'waiting' : from === 'forwarded' && !hasEnded(to)) tx.notify(topics.expiring);
  }

  const rows = tally.rows();
  appendCounts(tx, rows);
  for (const { queue, state, count, entered } of rows) {
    if (state === 'running' ? count < entered : hasEnded(state) && entered > 0) tx.notify(topics.ended(queue));
    else if (state === 'waiting' && entered > 0) tx.notify(topics.ready(queue));
    else if (state === 'delayed' && entered > 0)
      for (const topic of [topics.delayed, topics.delayedIn(queue)]) tx.notify(topic);
  }
}

/** Jobs that move together are mostly of one queue and state, and are counted together. */
function runsOf(jobs: readonly Placed[]) {
  const runs: { queue: string; state: JobState; length: number }[] = [];
  let run: (typeof runs)[number] | undefined;
  for (const { queue, state } of jobs) {
    if (run?.queue !== queue || run.state !== state) {
      run = { queue, state, length: 0 };
      runs.push(run);
    }
    run.length++;
  }
  return runs;
}

/** Sees to the lines and inputs of jobs that have moved. Gives those that have ended and may have dependants. */
function loosenTies(tx: Transaction, { to, jobs }: Change): string[] {
  if (to === 'blocked' || to === 'forwarded') for (const job of jobs) if (job.line) tx.defer(stirredLines, job);
  const tied = to === 'deleted' || hasEnded(to) ? jobs.filter(isTied) : [];
  if (tied.length === 0) return [];

  if (to === 'done' || to === 'deleted') unlinkInputs(tx, idsOf(tied.filter(({ awaiting }) => awaiting !== null)));
  const closing = tied.filter(({ state }) => !hasEnded(state));
  for (const job of closing) if (job.line) tx.defer(stirredLines, job);
  return idsOf(closing.filter(({ awaited }) => awaited));
}

function idsOf(jobs: Placed[]): string[] {
  return jobs.map(({ id }) => id);
}
