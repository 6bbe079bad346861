import { owesSince } from '../../queue/relay/backlog.js';
import { isStale, type Loaded } from '../../queue/relay/loading.js';
import type { ReturnedJob } from '../../queue/relay/messages.js';
import {
  acknowledge,
  type Cursor,
  nextOutcomeLoad,
  nextOutcomes,
  outcomesOf,
  setAside,
} from '../../queue/relay/owed.js';
import { topics } from '../../queue/topics.js';
import { Loop, untilClear } from '../loop.js';
import { type Peer, writeFor } from '../peer.js';
import type { Window } from '../wire/window.js';
import { auditReceived } from './audit.js';
import { Loaders } from './loaders.js';
import { asDead } from './refusals.js';

/**
 * Sends a peer the outcomes of the jobs that it gave this node, until it has acknowledged them. Returns the way to
 * wait until those that are here by then have gone.
 */
export function sendOutcomes(peer: Peer, window: Window): () => Promise<void> {
  const { context, connection, number, adds } = peer;
  const loaders = new Loaders(peer, { returning: true, next: nextOutcomeLoad, deliver: sendLoaded });
  const until = (signal: AbortSignal) =>
    Promise.race(adds.map((queue) => context.owing.wait(topics.ended(queue), String(number), signal)));
  const loop = new Loop(peer, { step, until });
  const audited = auditReceived(peer).catch(connection.end);
  loop.start();
  loaders.start();

  /** The cursor passes what is under way. It starts afresh each time, since jobs don't commit in its order. */
  async function step(): Promise<boolean> {
    const acknowledged = new Set<Promise<unknown>>();
    let after: Cursor | undefined;
    do {
      const { cursor, filed, landing } = await window.launch(async (maxBytes) => {
        const next = await context.db.read((tx) => nextOutcomes(tx, number, after, maxBytes));
        return { ...next, landing: next.plain.length > 0 ? send(next.plain) : undefined };
      });
      if (landing) acknowledged.add(landing);
      landing?.then(() => acknowledged.delete(landing), connection.end);
      if (filed.length > 0) {
        await writeFor(peer, (tx) => setAside(tx, number, filed));
        loaders.ring();
      }
      after = cursor;
    } while (after);
    await Promise.all(acknowledged);
    return false;
  }

  async function sendLoaded(loads: Loaded[]): Promise<void> {
    const byJob = new Map(loads.filter(({ error }) => !isStale(error)).map((load) => [load.cargo.job, load]));
    const { landing } = await window.launch(async () => {
      const { outcomes, bytes, now } = await context.db.read(async (tx) => ({
        ...(await outcomesOf(tx, number, [...byJob.keys()])),
        now: tx.now,
      }));
      // Done without its files would be a wrong result.
      const jobs = outcomes.map((outcome) => {
        const error = byJob.get(outcome.id)?.error;
        return error ? asDead(outcome, error, now) : outcome;
      });
      return { bytes, landing: send(jobs) };
    });
    await landing;
  }

  async function send(jobs: ReturnedJob[]): Promise<void> {
    await connection.call('return', { jobs });
    await writeFor(peer, (tx) => acknowledge(tx, number, jobs));
  }

  return async () => {
    await audited;
    const idle = loop.caughtUp().then(() => loaders.caughtUp());
    await untilClear(peer, idle, (tx, at) => owesSince(tx, number, at));
  };
}
