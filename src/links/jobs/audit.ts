import { hash } from 'node:crypto';
import { noteCancelsAsked, pageOfAway, recallJobs, recordOutcomes } from '../../queue/relay/away.js';
import type { Ticket } from '../../queue/relay/messages.js';
import { phases } from '../../queue/tables.js';
import { type Peer, writeFor } from '../peer.js';

const pagesAtOnce = 16;

export function digestOf(jobs: { id: string; round: number | null }[]): string {
  return hash('sha256', jobs.map(({ id, round }) => id + round).join(), 'base64').slice(0, 16);
}

/**
 * Asks a peer where it stands with every job that it was sent, and takes back those that it lacks. That
 * covers a batch that was cut off, and a restore at either end. A page that agrees costs a few bytes.
 */
export async function audit(peer: Peer): Promise<void> {
  await forEachPage(peer, phases.plain, async (jobs) => {
    const range = { first: jobs[0]?.ticket ?? 0, last: jobs.at(-1)?.ticket ?? 0 };
    const { agrees } = await peer.connection.call('audit', { ...range, digest: digestOf(jobs) });
    if (!agrees) await inquire(peer, jobs, false);
  });
  await forEachPage(peer, phases.cancelAsked, (jobs) => inquire(peer, jobs, true));
}

export function sendCancels(peer: Peer): Promise<void> {
  return forEachPage(peer, phases.cancelWanted, (jobs) => inquire(peer, jobs, true));
}

async function forEachPage(peer: Peer, phase: number, visit: (jobs: Ticket[]) => Promise<void>): Promise<void> {
  const visits: Promise<void>[] = [];
  for (let after: number | undefined = 0; after !== undefined; ) {
    const from: number = after;
    const jobs = await peer.context.db.read((tx) => pageOfAway(tx, peer.number, phase, from));
    if (jobs.length > 0) visits.push(visit(jobs).catch(peer.connection.end));
    if (visits.length >= pagesAtOnce) await visits.shift();
    after = jobs.at(-1)?.ticket;
  }
  await Promise.all(visits);
  peer.connection.signal.throwIfAborted();
}

async function inquire(peer: Peer, jobs: Ticket[], cancel: boolean): Promise<void> {
  const { lacking, refused } = await peer.connection.call('inquire', { jobs, cancel });
  await writeFor(peer, async (tx) => {
    await recallJobs(tx, peer.number, lacking);
    await recordOutcomes(tx, peer.number, peer.caller, refused);
    if (cancel)
      noteCancelsAsked(
        tx,
        peer.number,
        jobs.map(({ id }) => id),
      );
  });
}
