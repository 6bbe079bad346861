import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { range, seeded } from '../support/helpers.js';
import { contentOf } from '../support/links.js';
import { Network, shapes } from './simulation.js';

// The seed decides the operations and the faults. For a long run: RUNS=200 STEPS=1000 npx vitest run links/simulation

const size = 5;
const runs = range(Number(process.env.RUNS ?? 6)).map((seed) => [seed, Object.keys(shapes)[seed % 3]]);
const wrongMs = 3_600_000;

test.each(runs)('seed %i: five nodes in a %s end equal to a model', { timeout: 600_000 }, async (seed, shape) => {
  const random = seeded(seed);
  const pick = (count) => Math.floor(random() * count);
  const network = new Network(size, shapes[shape], random);
  onTestFinished(() => Promise.all(range(size).map((index) => network.stop(index))));
  for (const index of range(size)) await network.restart(index);
  await Promise.all(network.nodes.flatMap(({ links }) => links.map((link) => link.synced())));

  /** For each key, the write that must win. */
  const model = new Map();
  async function write(index, step) {
    const node = network.nodes[index];
    // Writes under a wrong clock will be restamped, so they go to keys of the node's own, where the last must win.
    const own = node.hasBeenWrong || random() < 0.2;
    const key = own ? `own/${index}/${pick(4)}` : `shared/${pick(12)}`;
    const stampOf = () =>
      node.sql.prepare("select printf('%016x', stamp) || node from entries where key = ?").pluck().get(key) ?? '';
    const [seen, kind] = [stampOf(), pick(5)];
    await (kind === 0
      ? node.waybill.state.delete(key)
      : node.waybill.state.put(key, step, { ttl: kind === 1 ? 30 : undefined }));

    const stamp = stampOf();
    const overtaken = !stamp.endsWith(node.sql.prepare('select id from state_node').pluck().get());
    if (!own) expect(stamp > seen).toBe(true);
    if (own || (!overtaken && stamp > (model.get(key)?.stamp ?? '')))
      model.set(key, { stamp, value: kind > 1 ? step : undefined });
  }

  for (const step of range(Number(process.env.STEPS ?? 300))) {
    const [index, roll] = [pick(size), random()];
    const node = network.nodes[index];
    if (roll < 0.7) await write(index, step);
    else if (roll < 0.85) await sleep(pick(25));
    else if (roll < 0.9) network.apart = new Set(range(size).filter(() => random() < 0.2));
    else if (roll < 0.93) network.cutRate = [0, 0, 0.02, 0.2][pick(4)];
    else if (roll < 0.96) await network.restart(index);
    else if (roll < 0.99 || index < 3) node.clock.offsetMs = pick(20_000) - 10_000;
    else [node.clock.offsetMs, node.hasBeenWrong] = [wrongMs * index, true];
  }

  [network.apart, network.cutRate] = [new Set(), 0];
  for (const { clock } of network.nodes) clock.offsetMs = 11_000;
  const expected = Object.fromEntries(
    [...model].filter(([, { value }]) => value !== undefined).map(([key, { value }]) => [key, value]),
  );
  const contents = () => Promise.all(network.nodes.map(({ waybill }) => contentOf(waybill)));
  const versions = () =>
    new Set(
      network.nodes.map(({ sql }) =>
        JSON.stringify(sql.prepare('select key, stamp, node from entries order by key').all()),
      ),
    );
  await expect.poll(() => versions().size).toBe(1);
  await expect.poll(contents).toEqual(range(size).map(() => expected));
  expect(network.errors.filter(({ code }) => !['UNAVAILABLE', 'CLOCK_SKEW', 'LEASE_LOST'].includes(code))).toEqual([]);
});
