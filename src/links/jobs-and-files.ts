import { Custodian } from './custody/custodian.js';
import { runErrands } from './custody/errand-runner.js';
import { Seeker } from './custody/seeker.js';
import { Fetcher } from './files/fetcher.js';
import { serveChunks, serveRecipe } from './files/serve.js';
import { receiverHandlers } from './jobs/receiver.js';
import { sendJobs } from './jobs/send-jobs.js';
import { sendOutcomes } from './jobs/send-outcomes.js';
import type { Peer } from './peer.js';
import type { Handlers } from './wire/connection.js';
import { Window } from './wire/window.js';

export interface JobsAndFiles {
  handlers: Handlers;
  /** Resolves once this node has sent all that it held at the call. `between` runs when its jobs have gone. */
  flush(between?: () => Promise<unknown>): Promise<void>;
}

/** What both ends of a link do with jobs and files. replica.ts has the same for state. */
export function carryJobsAndFiles(peer: Peer): JobsAndFiles {
  const [window, fetcher] = [new Window(), new Fetcher(peer)];
  const seeker = new Seeker(peer, fetcher);
  const flushJobs = sendJobs(peer, window);
  const flushOutcomes = sendOutcomes(peer, window);
  const custodian = new Custodian(peer, seeker);
  runErrands(peer, seeker).catch(peer.connection.end);

  return {
    handlers: {
      ...receiverHandlers(peer, fetcher),
      ...custodian.handlers,
      seek: (request) => seeker.answer(request),
      recipe: (request) => serveRecipe(peer, request),
      chunks: (request) => serveChunks(peer, request),
    },

    async flush(between) {
      await flushJobs();
      await between?.();
      await Promise.all([flushOutcomes(), custodian.flush()]);
    },
  };
}
