// The seed decides which faults are tried, on whom, how hard and in what order. What they hit depends on timing.
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../test/support/helpers.js';
import { cut, offline } from './faults/network.js';
import { kill, pause } from './faults/processes.js';
import { failingSyncs, fullDisk, restart } from './faults/storage.js';

/**
 * Each kind, with its share of the deck, gives its faults for a world. A fault `holds` what no other may touch
 * meanwhile. Its `cause` takes a strength from 0 to 1, mends what it broke, and says whether it took effect.
 */
const kinds = {
  kill: [5, kill],
  pause: [4, pause],
  cut: [6, cut],
  offline: [1, offline],
  'database restart': [1, restart],
  'full disk': [1, fullDisk],
  'failing sync': [2, failingSyncs],
};

const mostAtOnce = 3;

/** In this part of a run no process is killed, so that a leak has time to show. */
const spared = { from: 0.3, to: 0.7 };

/**
 * A crash makes PostgreSQL forget its count of dead rows, so one that crashes every few seconds never vacuums. This
 * many other faults come between two that bring it down.
 */
const databaseRest = 15;

/** Deals `items` in random order, again and again. */
function* deck(items, random) {
  for (;;) {
    const left = [...items];
    while (left.length > 0) yield left.splice(Math.floor(random() * left.length), 1)[0];
  }
}

/** Spreads faults over the adding of `jobs`, until `faults` of them, and one of each kind, have taken effect. */
export async function torment(world, { seed, faults, jobs }, { history, tally, signal, onError }) {
  const random = seeded(seed);
  const names = Object.keys(kinds);
  const draws = deck(
    names.flatMap((name) => Array(kinds[name][0]).fill(name)),
    random,
  );
  const decks = Object.fromEntries(names.map((name) => [name, deck(kinds[name][1](world), random)]));
  const underWay = new Set();
  const until = async (holds) => {
    while (!holds()) await sleep(20, undefined, { signal });
  };
  const expected = () => Object.values(tally.faults).reduce((sum, count) => sum + count, underWay.size);
  const isMissing = (name) => !tally.faults[name];
  const isFree = ({ holds }) => [...underWay].every((other) => !other.holds.some((it) => holds.includes(it)));

  async function inflict(kind, fault, strength) {
    const detail = { kind, on: fault.holds, strength };
    const cause = () => fault.cause(strength);
    if (await history.call('fault', detail, cause, (tookEffect) => ({ tookEffect })))
      tally.faults[kind] = (tally.faults[kind] ?? 0) + 1;
    underWay.delete(fault);
  }

  for (let [tries, restUntil] = [0, 0]; ;) {
    await until(() => expected() < faults || underWay.size === 0);
    const progress = expected() / faults;
    if (progress >= 1 && !names.some(isMissing)) break;
    const kind = draws.next().value;
    const [fault, strength] = [decks[kind].next().value, random()];
    if (progress >= 1 ? !isMissing(kind) : fault.kills && progress > spared.from && progress < spared.to) continue;
    if (fault.holds.includes('database')) {
      if (tries < restUntil && !isMissing(kind)) continue;
      restUntil = tries + 1 + databaseRest;
    }
    if (++tries > 2 * faults + 20) throw new Error(`Too few faults take effect: ${JSON.stringify(tally.faults)}`);

    await until(() => tally.added >= Math.min(progress, 1) * jobs && underWay.size < mostAtOnce && isFree(fault));
    underWay.add(fault);
    inflict(kind, fault, strength).catch(onError);
  }
  await until(() => tally.added >= jobs);
}
