import { Custodian } from './custody/custodian.js';
import { runErrands } from './custody/errand-runner.js';
import { Seeker } from './custody/seeker.js';
import { Fetcher } from './files/fetcher.js';
import { serveChunks, serveRecipe } from './files/serve.js';
import { receiverHandlers } from './jobs/receiver.js';
import { Returner } from './jobs/returner.js';
import { Shipper } from './jobs/shipper.js';
import type { Peer } from './peer.js';
import type { Handlers } from './wire/connection.js';
import { Window } from './wire/window.js';

/** What both ends of a link do with jobs and files. replica.ts has the same for state. */
export class Freight {
  readonly handlers: Handlers;
  readonly #shipper: Shipper;
  readonly #returner: Returner;
  readonly #custodian: Custodian;

  constructor(peer: Peer) {
    const [window, fetcher] = [new Window(), new Fetcher(peer)];
    const seeker = new Seeker(peer, fetcher);
    this.#shipper = new Shipper(peer, window);
    this.#returner = new Returner(peer, window);
    this.#custodian = new Custodian(peer, seeker);
    this.handlers = {
      ...receiverHandlers(peer, fetcher),
      ...this.#custodian.handlers,
      seek: (request) => seeker.answer(request),
      recipe: (request) => serveRecipe(peer, request),
      chunks: (request) => serveChunks(peer, request),
    };
    runErrands(peer, seeker).catch(peer.connection.end);
  }

  /** Resolves once this node has sent all that it held at the call. `between` runs when its jobs have gone. */
  async flush(between?: () => Promise<unknown>): Promise<void> {
    await this.#shipper.flush();
    await between?.();
    await Promise.all([this.#returner.flush(), this.#custodian.flush()]);
  }
}
