import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../dist/support/clock.js';
import { noise, sha256 } from '../support/content.js';
import { range, seeded } from '../support/helpers.js';
import { Network, shapes } from './simulation.js';

// The seed decides the roles, the operations and the faults. For a long run: RUNS=100 STEPS=600 npx vitest run custody-sim

const size = 5;
const runs = range(Number(process.env.RUNS ?? 3)).map((seed) => [seed, Object.keys(shapes)[seed % 3]]);
const contentOf = (n) => noise(n, 3000);

test.each(runs)(
  'seed %i: in a %s, the last copy of a blob that is referred to is never dropped',
  { timeout: 600_000 },
  async (seed, shape) => {
    const random = seeded(seed);
    const pick = (count) => Math.floor(random() * count);
    const network = new Network(size, shapes[shape], random);
    const { nodes } = network;
    // With a quota of one file, a node drops nearly all that it may.
    const recast = (index, role = ['leaf', 'leaf', 'normal', 'server'][pick(4)]) => {
      nodes[index].replication = { role, quota: 3000, maxClockSkew: '1d' };
      return network.restart(index);
    };
    // Upkeep looks twenty times as often.
    for (const { clock } of nodes) clock.after = (delayMs, callback) => systemClock.after(delayMs / 20, callback);
    onTestFinished(() => Promise.all(range(size).map((index) => network.stop(index))));
    for (const index of range(size)) await recast(index, index === seed % size ? 'server' : undefined);

    const newest = () => {
      const entries = nodes.flatMap(({ sql }) =>
        sql.prepare("select key, files, printf('%016x', stamp) || node as stamp from entries").all(),
      );
      return [
        ...new Map(entries.sort((a, b) => (a.stamp < b.stamp ? -1 : 1)).map((entry) => [entry.key, entry])).values(),
      ];
    };
    const hasCopy = ({ sql }, key, id) =>
      sql
        .prepare("select 1 from blob_refs join blobs on blob = seq where holder = 'key' || char(31) || ? and id = ?")
        .get(key, id);
    /** All the nodes run in this thread, so nothing commits while this looks. */
    function expectNoneLost() {
      const lost = newest().filter(
        ({ key, files }) => files && !nodes.some((node) => hasCopy(node, key, JSON.parse(files)[0].id)),
      );
      expect(lost).toEqual([]);
    }

    for (const _ of range(Number(process.env.STEPS ?? 150))) {
      const [index, roll, key] = [pick(size), random(), `key/${pick(6)}`];
      const { state, blobs } = nodes[index].waybill;
      // Few contents, so that one comes back to a key that had it, or is under several.
      const n = pick(5);
      if (roll < 0.3) await state.put(key, n, { files: { f: contentOf(n) } });
      else if (roll < 0.33) await state.delete(key);
      else if (roll < 0.5)
        state
          .entry(key)
          .then((entry) => entry?.files.f.bytes({ signal: AbortSignal.timeout(200) }))
          .catch(() => {});
      else if (roll < 0.7) await sleep(pick(60));
      else if (roll < 0.85) {
        for (const { clock } of nodes) clock.offsetMs += 4000;
        await blobs.gc();
      } else if (roll < 0.9) network.apart = new Set(range(size).filter(() => random() < 0.2));
      else if (roll < 0.93) network.cutRate = [0, 0, 0.01, 0.1][pick(4)];
      else await recast(index, roll < 0.97 ? nodes[index].replication.role : undefined);
      expectNoneLost();
    }

    [network.apart, network.cutRate] = [new Set(), 0];
    await expect
      .poll(
        async () =>
          new Set(
            await Promise.all(
              nodes.map(async ({ waybill }) =>
                (await Array.fromAsync(waybill.state.list('**'))).map(({ stamp }) => stamp).join(),
              ),
            ),
          ).size,
      )
      .toBe(1);
    for (const { waybill } of nodes) {
      for await (const { value, files } of waybill.state.list('**')) {
        await expect.poll(async () => sha256(await files.f.bytes())).toBe(sha256(contentOf(value)));
      }
    }
    // Each node has now fetched every file, and lets go of those outside its custody.
    for (const { clock } of nodes) clock.offsetMs += 4000;
    await expect
      .poll(() => nodes.some(({ sql }) => sql.prepare('select 1 from mentions where held = 0').get()))
      .toBe(true);
    expectNoneLost();
  },
);
