import type { Transaction } from '../../db/transaction.js';
import { loadingLanes } from '../../queue/relay/lanes.js';
import type { Loaded } from '../../queue/relay/loading.js';
import type { Cargo } from '../../queue/relay/messages.js';
import { WaybillError } from '../../support/errors.js';
import { pause } from '../../support/signals.js';
import { expect, fromPeer } from '../errors.js';
import { Loop } from '../loop.js';
import type { Peer } from '../peer.js';
import { keepBases } from './bases.js';

const retryMs = 2000;

/** What is waiting for its files: jobs, or outcomes. */
interface Waiting {
  returning: boolean;
  next(tx: Transaction, peer: number, lane: number): Promise<Cargo[]>;
  deliver(loads: Loaded[]): Promise<void>;
}

/** Has a peer fetch the files of jobs or outcomes, a load at a time in each lane, and then has those sent. */
export class Loaders {
  /** How many loads have been delivered. */
  delivered = 0;
  readonly #peer: Peer;
  readonly #waiting: Waiting;
  readonly #loops: Loop[];

  constructor(peer: Peer, waiting: Waiting) {
    this.#peer = peer;
    this.#waiting = waiting;
    this.#loops = loadingLanes.map((lane) => new Loop(peer, { step: () => this.#step(lane) }));
  }

  start(): void {
    for (const loop of this.#loops) loop.start();
  }

  ring(): void {
    for (const loop of this.#loops) loop.ring();
  }

  async caughtUp(): Promise<void> {
    await Promise.all(this.#loops.map((loop) => loop.caughtUp()));
  }

  async #step(lane: number): Promise<boolean> {
    const { context, number } = this.#peer;
    const cargo = await context.db.read((tx) => this.#waiting.next(tx, number, lane));
    if (cargo.length === 0) return false;
    const loads = await this.#prepare(cargo).catch((error) => this.#postpone(error));
    if (loads) await this.#waiting.deliver(loads);
    this.delivered++;
    return true;
  }

  async #prepare(cargo: Cargo[]): Promise<Loaded[]> {
    const { connection } = this.#peer;
    if (cargo.every(({ files }) => !files)) return cargo.map((each) => ({ cargo: each, error: undefined }));
    const { results, saved } = await connection.call('prepare', { cargo, returning: this.#waiting.returning });
    expect(results.length === cargo.length, 'a result for each cargo');
    connection.tally.bytesSaved += saved;
    const crossed = cargo.filter((_, index) => !results[index]?.refusal);
    await keepBases(this.#peer, 'out', crossed);
    return results.map(({ refusal }, index) => ({
      cargo: cargo[index] as Cargo,
      error: refusal && filesError(fromPeer(refusal, 'NOT_FOUND', 'DAMAGED')),
    }));
  }

  /** Trouble such as a full disk at the other end holds up only this lane. */
  async #postpone({ code, message }: WaybillError): Promise<undefined> {
    const { context, connection, name } = this.#peer;
    connection.signal.throwIfAborted();
    context.report(new WaybillError(code, `Files can't cross the link with ${name} just now: ${message}`));
    await pause(retryMs, connection.signal);
  }
}

function filesError({ code, message }: WaybillError): WaybillError {
  return new WaybillError(code, `The job's files can't cross the link. ${message}`);
}
