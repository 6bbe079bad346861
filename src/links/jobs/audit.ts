import { hash } from 'node:crypto';
import type { Transaction } from '../../db/transaction.js';
import { noteCancelsAsked, pageOfAway, recallJobs, recordOutcomes } from '../../queue/relay/away.js';
import type { Ticket } from '../../queue/relay/messages.js';
import { pageOfOpen } from '../../queue/relay/owed.js';
import { cancelSettled } from '../../queue/relay/receive.js';
import { phases } from '../../queue/tables.js';
import { pages } from '../../support/pages.js';
import type { AuditRequest } from '../messages.js';
import { type Peer, writeFor } from '../peer.js';

// Each connection begins by comparing the jobs that are open between its nodes. That covers a batch
// that was cut off, and a restore at either end. A page that agrees costs a few bytes.

const pagesAtOnce = 12;

type ReadPage = (tx: Transaction, peer: number, after: number) => Promise<Ticket[]>;

const sentIn =
  (phase: number): ReadPage =>
  (tx, peer, after) =>
    pageOfAway(tx, peer, phase, after);

/** Takes back the jobs that a peer was sent, and lacks. */
export async function auditSent(peer: Peer): Promise<void> {
  await forEachPage(peer, sentIn(phases.plain), async (jobs) => {
    if (!(await agrees(peer, jobs, false))) await inquire(peer, jobs, false);
  });
  await forEachPage(peer, sentIn(phases.cancelAsked), (jobs) => inquire(peer, jobs, true));
}

/** Ends the jobs whose sender has their outcomes already. */
export function auditReceived(peer: Peer): Promise<void> {
  return forEachPage(peer, pageOfOpen, async (jobs) => {
    if (await agrees(peer, jobs, true)) return;
    const { jobs: settled } = await peer.connection.call('settled', { jobs });
    if (settled.length > 0) await writeFor(peer, (tx) => cancelSettled(tx, peer, settled));
  });
}

export function sendCancels(peer: Peer): Promise<void> {
  return forEachPage(peer, sentIn(phases.cancelWanted), (jobs) => inquire(peer, jobs, true));
}

export async function answerAudit({ context, number }: Peer, { first, last, digest, received }: AuditRequest) {
  const page = await context.db.read((tx) => (received ? sentIn(phases.plain) : pageOfOpen)(tx, number, first - 1));
  return { agrees: digestOf(page.filter(({ ticket }) => ticket <= last)) === digest };
}

function digestOf(jobs: Ticket[]): string {
  return hash('sha256', jobs.map(({ id, round }) => id + round).join(), 'base64').slice(0, 16);
}

async function agrees({ connection }: Peer, jobs: Ticket[], received: boolean): Promise<boolean> {
  const range = { first: jobs[0]?.ticket ?? 0, last: jobs.at(-1)?.ticket ?? 0 };
  return (await connection.call('audit', { ...range, digest: digestOf(jobs), received })).agrees;
}

async function forEachPage(peer: Peer, read: ReadPage, visit: (jobs: Ticket[]) => Promise<void>): Promise<void> {
  const visits: Promise<void>[] = [];
  const readAfter = (last?: Ticket) => peer.context.db.read((tx) => read(tx, peer.number, last?.ticket ?? 0));
  for await (const jobs of pages(readAfter)) {
    visits.push(visit(jobs).catch(peer.connection.end));
    if (visits.length >= pagesAtOnce) await visits.shift();
  }
  await Promise.all(visits);
  peer.connection.signal.throwIfAborted();
}

async function inquire(peer: Peer, jobs: Ticket[], cancel: boolean): Promise<void> {
  const { lacking, refused } = await peer.connection.call('inquire', { jobs, cancel });
  await writeFor(peer, async (tx) => {
    await recallJobs(tx, peer.number, lacking);
    await recordOutcomes(tx, [peer.number], peer.caller, refused);
    const ids = jobs.map(({ id }) => id);
    if (cancel) noteCancelsAsked(tx, peer.number, ids);
  });
}
