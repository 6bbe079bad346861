import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Waybill } from '../../dist/waybill.js';
import { ManualClock } from '../support/clock.js';
import { countsOf, tally } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';
import { Model } from './model.js';

const seeds = process.env.SEEDS?.split(',').map(Number) ?? [1, 2];

const settings = {
  attempts: 2,
  backoff: { delay: 1000, factor: 1 },
  globalConcurrency: 4,
  rateLimit: { max: 8, per: 2000 },
  keyRateLimit: { max: 2, per: 3000 },
};

const sometimes = (arbitrary) => fc.oneof({ weight: 2, arbitrary: fc.constant(undefined) }, arbitrary);
const among = (...values) => fc.constantFrom(...values);
const shared = {
  key: sometimes(among('a', 'b', 'c')),
  priority: sometimes(among(1, -1)),
  startBy: sometimes(among(1500, 9000)),
};
const added = fc.record({
  ...shared,
  delay: sometimes(among(300, 2000)),
  after: sometimes(fc.array(fc.nat(7), { minLength: 1, maxLength: 3 })),
  onInputFailure: sometimes(among('continue')),
});

/** A number in a step stands for one of the latest jobs. */
const steps = fc.oneof(
  ...[
    [5, 'add', added],
    [1, 'add', fc.record({ ...shared, dedupe: among({ id: 'x', for: 0 }, { id: 'y', for: 2500 }) })],
    [1, 'add', fc.record({ ...shared, debounce: among({ id: 'x', delay: 700 }) })],
    [6, 'claim', among(1, 3, 6)],
    [9, 'finish', among('done', 'done', 'done', 'done', 'fail', 'fail', 'permanent', 'snooze', 'release')],
    [1, 'cancel', fc.nat(7)],
    [2, 'retry', fc.nat(15)],
    [1, 'pause', among(true, false, false, false)],
    [3, 'advance', among(250, 1000, 2001)],
  ].map(([weight, name, argument]) => ({ weight, arbitrary: fc.tuple(among(name), argument) })),
);

const outcomes = {
  done: {},
  fail: { error: '{"message":"no"}' },
  permanent: { error: '{"message":"no"}', permanent: true },
  snooze: { snoozeMs: 500 },
  release: { unfinished: true },
};

onEachTarget((newPlace) => {
  test.each(seeds)('the features together follow a simple model, with seed %i', async (seed) => {
    const clock = new ManualClock();
    const waybill = await newPlace().open({ clock, random: () => 0.5 });
    const queue = waybill.queue('jobs');
    await queue.configure(settings);
    const model = new Model(clock, settings);
    const ids = [];
    const recent = (back) => Math.max(0, ids.length - 1 - back);

    // A worker with no heartbeat, since it does nothing until it is told to.
    const worker = { queue: 'jobs', clientId: 0, claim: 0, outcomes: [], started: [], take: 0 };
    const exchange = (request) => Waybill.backendOf(waybill).services.work.exchange({ ...worker, ...request });

    const perform = {
      async add({ after: backs, ...options }) {
        const after = ids.length > 0 ? backs?.map(recent) : undefined;
        const id = await queue.add(1, { ...options, after: after?.map((index) => ids[index]) });
        if (!ids.includes(id)) ids.push(id);
        expect(ids.indexOf(id)).toBe(model.add({ ...options, after }));
      },
      async claim(take) {
        const { jobs } = await exchange({ take, deadlineMs: 86_400_000 });
        expect(jobs.map(({ id }) => ids.indexOf(id))).toEqual(model.claim(take));
      },
      async finish(how) {
        const job = model.jobs.find(({ state }) => state === 'running');
        if (!job) return;
        await exchange({ outcomes: [{ id: ids[job.id], token: 0, ...outcomes[how] }] });
        model.finish(job.id, how);
      },
      cancel: (back) => ids.length > 0 && Promise.all([queue.cancel(ids[recent(back)]), model.cancel(recent(back))]),
      retry: (back) => ids.length > 0 && Promise.all([queue.retry(ids[recent(back)]), model.retry(recent(back))]),
      pause(paused) {
        model.paused = paused;
        return paused ? queue.pause() : queue.resume();
      },
      advance: (ms) => clock.advance(ms),
    };

    async function storedStates() {
      const states = new Map((await Array.fromAsync(queue.list())).map(({ id, state }) => [id, state]));
      return ids.map((id) => states.get(id));
    }

    for (const [number, [name, argument]] of (await fc.sample(steps, { seed, numRuns: 250 })).entries()) {
      await perform[name](argument);
      const message = `step ${number}: ${name} ${JSON.stringify(argument)}`;
      await expect.poll(storedStates, { message, interval: 2 }).toEqual(model.settle());
    }
    expect(await countsOf(queue)).toEqual(tally(model.settle()));
    expect(tally(model.settle()).done).toBeGreaterThan(5);
  });
});
