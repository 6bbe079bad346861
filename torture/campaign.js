import { setTimeout as sleep } from 'node:timers/promises';
import { openHistory } from './history.js';
import { loadOf } from './load.js';
import { torment } from './schedule.js';
import { startWitness } from './witness.js';
import { buildWorld } from './world.js';

/** A run that makes no progress for this long has hung. It is longer than any backoff. */
const hungMs = 360_000;

/** Plays the story under faults, lets it come to its end, and leaves all that happened in the history's file. */
export async function runCampaign(settings, { folder, product, historyPath, tally, interrupted }) {
  const history = openHistory(historyPath, 'campaign');
  const load = loadOf(settings.jobs);
  const undo = [];
  const atEnd = (step) => undo.unshift(step);
  const ending = new AbortController();
  const { signal } = ending;
  const halt = (reason) => {
    if (!signal.aborted) history.note('halted', { reason });
    ending.abort();
  };
  const ended = new Promise((resolve) => signal.addEventListener('abort', resolve));
  interrupted.then(() => halt('It was interrupted.'));
  const haltOn = (error) => halt(error.stack);

  async function play({ actors, stores, hubAccess, ...world }) {
    const { site, hub, vendor } = actors;
    const workers = Object.values(actors).filter(({ name }) => name.startsWith('worker'));
    site.on('added', (count) => {
      tally.added += count;
    });
    await Promise.all([hub, vendor].map((actor) => actor.start()));
    const witness = await startWitness(hubAccess, history, atEnd);
    witness.following.catch(haltOn);
    await Promise.all(workers.map((actor) => actor.start()));
    await site.start();

    weighDisks(stores, history, load.sampleMs, signal).catch(haltOn);
    await torment({ actors, stores, ...world }, settings, { history, tally, signal, onError: haltOn });
    history.note('calm');

    for (const [step, ...whom] of [
      ['finish', site],
      ['finish', ...workers],
      ['takeStock', site],
      ['awaitLastReport', vendor],
      ['takeStock', hub],
      ['takeStock', vendor],
    ]) {
      tally.step = `${step} of ${whom[0].name}`;
      await Promise.all(whom.map((actor) => actor.ask(step)));
    }
    await witness.finish();
    history.note('end');
  }

  try {
    const common = { ...load, product, history: historyPath, patienceMs: settings.patienceMs };
    const world = await buildWorld({ target: settings.target, folder, common, atEnd, onCrash: halt });
    watchForHang(tally, signal).then(halt, () => {});
    await Promise.race([play(world).catch(haltOn), ended]);
  } finally {
    ending.abort();
    for (const step of undo) await step();
  }
}

async function weighDisks(stores, { note }, sampleMs, signal) {
  for (; ; await sleep(sampleMs, undefined, { signal })) {
    for (const node of ['site', 'hub']) {
      try {
        note('disk', { node, ...(await stores[node].weigh()) });
      } catch {
        // A fault is in the way. The check fails if too few samples are left.
      }
    }
  }
}

async function watchForHang(tally, signal) {
  for (let [last, since] = ['', 0]; ; await sleep(1000, undefined, { signal })) {
    const now = JSON.stringify(tally);
    if (now !== last) [last, since] = [now, Date.now()];
    else if (Date.now() - since > hungMs) return `Nothing has moved for ${hungMs / 1000} s: ${now}`;
  }
}
