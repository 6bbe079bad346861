import { setImmediate as nextTurn } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { ChunkThreads } from '../../dist/blobs/threads/chunk-threads.js';
import { openBackend } from '../../dist/engine/backend.js';
import { resolveOpen } from '../../dist/open-options.js';
import { WaybillError } from '../../dist/support/errors.js';
import { Waybill } from '../../dist/waybill.js';
import { range } from '../support/helpers.js';
import { SkewedClock } from '../support/links.js';
import { SqlitePlace } from '../support/targets.js';

/** Of five nodes. */
export const shapes = {
  chain: range(4).map((n) => [n, n + 1]),
  star: range(4).map((n) => [n + 1, 0]),
  mesh: [
    [0, 1],
    [1, 0],
    [1, 2],
    [2, 0],
    [2, 3],
    [3, 4],
    [4, 1],
  ],
};

/** Real engines in this thread, joined by a network that the test breaks. */
export class Network {
  /** The nodes that are cut off from the rest. */
  apart = new Set();
  /** The chance that a frame cuts its connection. */
  cutRate = 0;
  errors = [];

  /** `edges` are pairs of a node that dials and the one that it dials. */
  constructor(size, edges, random) {
    this.nodes = range(size).map(() => ({ place: new SqlitePlace(), clock: new SkewedClock() }));
    this.edges = edges;
    this.random = random;
  }

  async restart(index) {
    const node = this.nodes[index];
    await this.stop(index);
    const replication = { digestInterval: 40, bucket: 20, ...node.replication };
    const { engine, presence } = resolveOpen(node.place.url, { lease: '1d', replication, clock: node.clock });
    const report = (error) => this.errors.push(error);
    const dial = ({ url }, frames, signal) => this.#connect(index, Number(new URL(url).port), frames, signal);
    const backend = await openBackend(engine, { report, clock: node.clock, random: this.random, dial });
    const waybill = new Waybill(
      { ...backend, target: engine.target, chunkThreads: new ChunkThreads(false) },
      presence,
      node.clock,
      report,
    );
    const link = ([, to]) => waybill.link(`grpc://127.0.0.1:${to}`, { token: 'any', state: ['**'] });
    const links = await Promise.all(this.edges.filter(([from]) => from === index).map(link));
    Object.assign(node, { backend, waybill, links, sql: new Database(node.place.file, { readonly: true }) });
  }

  async stop(index) {
    const node = this.nodes[index];
    node.backend = undefined;
    node.sql?.close();
    await node.waybill?.close();
  }

  async *#connect(from, to, frames, signal) {
    const { backend } = this.nodes[to];
    const check = () => {
      const broken = !backend || backend !== this.nodes[to].backend || this.apart.has(from) !== this.apart.has(to);
      if (broken || this.random() < this.cutRate) throw new WaybillError('UNAVAILABLE', 'The network is cut.');
    };
    const { random } = this;
    async function* carry(sent) {
      for await (const frame of sent) {
        while (random() < 0.5) await nextTurn();
        check();
        yield frame;
      }
    }
    check();
    yield* carry(backend.services.links.connect(carry(frames), { signal }));
  }
}
