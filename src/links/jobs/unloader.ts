import type { FileMessage } from '../../blobs/messages.js';
import { findBase, isWorthABase } from '../../blobs/rules/bases.js';
import { queuesOfAway } from '../../queue/relay/away.js';
import { loadingLanes } from '../../queue/relay/lanes.js';
import type { Cargo } from '../../queue/relay/messages.js';
import { hasCode } from '../../support/errors.js';
import { Turnstile } from '../../support/turnstile.js';
import { expect, toTrouble } from '../errors.js';
import type { Fetcher } from '../files/fetcher.js';
import type { PrepareRequest, PrepareResponse } from '../messages.js';
import type { Peer } from '../peer.js';
import { keepBases, seriesOf } from './bases.js';

/** How many of a load's files are fetched at once. */
const [smallAtOnce, largeAtOnce] = [64, 4];

/** Trying again can't mend these. */
const isLasting = (error: unknown) =>
  hasCode(error, 'PERMISSION_DENIED', 'TOO_LARGE', 'NOT_FOUND', 'DAMAGED', 'INVALID_PAYLOAD', 'INVALID_ARGUMENT');

/** Fetches the files of the jobs and outcomes that a peer is about to send. Each job's are on loan until it comes. */
export class Unloader {
  readonly #peer: Peer;
  readonly #fetcher: Fetcher;
  #loads = 0;

  constructor(peer: Peer, fetcher: Fetcher) {
    this.#peer = peer;
    this.#fetcher = fetcher;
  }

  async prepare(request: PrepareRequest): Promise<PrepareResponse> {
    try {
      expect(++this.#loads <= 2 * loadingLanes.length, 'one load in each lane');
      return await this.#unload(request);
    } finally {
      this.#loads--;
    }
  }

  async #unload({ cargo, returning }: PrepareRequest): Promise<PrepareResponse> {
    const { context, numbers, connection } = this.#peer;
    const ids = cargo.map(({ job }) => job);
    const awaited = returning ? await context.db.read((tx) => queuesOfAway(tx, numbers, ids)) : undefined;
    const [small, large] = [new Turnstile(smallAtOnce), new Turnstile(largeAtOnce)];
    const unloaded = new Set<Cargo>();
    let saved = 0;

    const outcomes = await Promise.allSettled(
      cargo.map(async (each) => {
        // An outcome that is stale will be passed over.
        if (awaited && awaited.get(each.job) !== each.queue) return;
        const files = each.files?.items ?? [];
        const refusal = returning ? undefined : this.#peer.refusalOf(each.queue);
        if (refusal) throw refusal;
        const savings = await Promise.all(
          files.map((file) => (isWorthABase(file) ? large : small).pass(() => this.#fetch(each, file))),
        );
        saved += savings.reduce((sum, bytes) => sum + bytes, 0);
        unloaded.add(each);
      }),
    );
    connection.signal.throwIfAborted();
    const errors = outcomes.map((outcome) => (outcome.status === 'rejected' ? outcome.reason : undefined));
    const passing = errors.find((error) => error && !isLasting(error));
    if (passing) throw passing;

    const crossed = cargo.filter((each) => unloaded.has(each));
    await keepBases(this.#peer, 'in', crossed);
    connection.tally.bytesSaved += saved;
    return { results: errors.map((error) => ({ refusal: error && toTrouble(error) })), saved };
  }

  async #fetch(cargo: Cargo, file: FileMessage): Promise<number> {
    const series = seriesOf(this.#peer, 'in', cargo, file.name);
    const base = isWorthABase(file) ? await this.#peer.context.db.read((tx) => findBase(tx, series)) : undefined;
    return this.#fetcher.fetch({ claim: { blob: file.id, job: cargo.job }, size: file.size, loan: cargo.job, base });
  }
}
