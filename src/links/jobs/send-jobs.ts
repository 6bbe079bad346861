import { recordOutcomes } from '../../queue/relay/away.js';
import { hasUnsentSince } from '../../queue/relay/backlog.js';
import { finishLoading, type Loaded, nextJobLoad } from '../../queue/relay/loading.js';
import type { ForwardedJob } from '../../queue/relay/messages.js';
import { hasJobsFor, takeJobs } from '../../queue/relay/take.js';
import { topics } from '../../queue/topics.js';
import { Loop, untilClear } from '../loop.js';
import { type Peer, writeFor } from '../peer.js';
import type { Window } from '../wire/window.js';
import { auditSent, sendCancels } from './audit.js';
import { Loaders } from './loaders.js';

/**
 * Gives a peer the jobs of the queues that it works. Each is committed as forwarded before it is sent. Returns the way
 * to wait until those that are here by then have gone.
 */
export function sendJobs(peer: Peer, window: Window): () => Promise<void> {
  const { context, connection, number, caller, works } = peer;
  const loaders = new Loaders(peer, { returning: false, next: nextJobLoad, deliver: sendLoaded });
  const ofQueues = works.flatMap((queue) => [topics.ready(queue), topics.delayedIn(queue)]);
  const loop = new Loop(peer, { step, topics: [topics.forPeer(number), ...ofQueues] });
  const audited = auditSent(peer).then(() => {
    loop.start();
    loaders.start();
  }, connection.end);

  async function step(): Promise<boolean> {
    let more = false;
    for (const queue of works) {
      if (await context.db.read((tx) => hasJobsFor(tx, { peer: number, queue })))
        more = (await sendNext(queue)) || more;
    }
    await sendCancels(peer);
    return more;
  }

  async function sendNext(queue: string): Promise<boolean> {
    const launched = await window.launch(async (maxBytes) => {
      const { jobs, loading, more, bytes, now } = await writeFor(peer, async (tx) => ({
        ...(await takeJobs(tx, { peer: number, queue }, maxBytes)),
        now: tx.now,
      }));
      if (loading > 0) loaders.ring();
      return { more, bytes, landing: jobs.length > 0 ? send(queue, jobs, now) : undefined };
    });
    return launched.more;
  }

  async function sendLoaded(loads: Loaded[]): Promise<void> {
    await window.launch(async () => {
      const { batches, bytes, now } = await writeFor(peer, async (tx) => ({
        ...(await finishLoading(tx, number, loads)),
        now: tx.now,
      }));
      const sent = [...batches].map(([queue, jobs]) => send(queue, jobs, now));
      return { bytes, landing: sent.length > 0 ? Promise.all(sent) : undefined };
    });
  }

  /** It keeps nothing of the jobs, which would outlive the young heap while their reply is awaited. */
  function send(queue: string, jobs: ForwardedJob[], now: number): Promise<void> {
    const landing = connection.call('forward', { queue, now, jobs }).then(async ({ jobs: refused }) => {
      if (refused.length > 0) await writeFor(peer, (tx) => recordOutcomes(tx, [number], caller, refused));
    });
    landing.catch(connection.end);
    return landing;
  }

  /** A job that has been sent at last may be followed by the next of its key. */
  async function untilIdle(): Promise<void> {
    for (let before = -1; before !== loaders.delivered; await loaders.caughtUp()) {
      before = loaders.delivered;
      await loop.caughtUp();
    }
  }

  return async () => {
    await audited;
    await untilClear(peer, untilIdle(), (tx, at) => hasUnsentSince(tx, number, works, at));
    await window.drain();
  };
}
