import { expect, onTestFinished, test, vi } from 'vitest';
import { Waybill } from '../../dist/waybill.js';
import { range } from '../support/helpers.js';
import { onEachDatabase } from '../support/targets.js';

/** A queue of 2,000 jobs, of which the first 400 have been claimed. `claim` gives the payloads of the next. */
async function backlogIn(place) {
  const waybill = await place.open({ thread: false, lease: '1h' });
  const queue = waybill.queue('jobs');
  await queue.addMany(range(2000).map((n) => ({ data: n, runAt: 1000 + n })));
  const { heartbeats, work } = Waybill.backendOf(waybill).services;
  const { clientId } = await heartbeats.beat({ leaseMs: 3_600_000 });
  const claim = async (take) => {
    const { jobs } = await work.exchange({ queue: 'jobs', clientId, claim: 1, outcomes: [], started: [], take });
    return jobs.map(({ json }) => JSON.parse(json));
  };

  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  expect([...(await claim(200)), ...(await claim(200))]).toEqual(range(400));
  return { queue, claim };
}

onEachDatabase((newPlace) => {
  test('a job of a higher priority is in the very next claim on a backlog', async () => {
    const { queue, claim } = await backlogIn(newPlace());
    await queue.add('urgent', { priority: 1 });
    expect((await claim(200)).slice(0, 2)).toEqual(['urgent', 400]);
  });

  test('a job that was due before a backlog is passed over for 100 ms at most, and never by a small or last claim', async () => {
    const { queue, claim } = await backlogIn(newPlace());
    await queue.add('first', { runAt: 900 });
    vi.advanceTimersByTime(100);
    expect((await claim(200))[0]).toBe('first');
    await queue.add('second', { runAt: 800 });
    expect(await claim(1)).toEqual(['second']);
    await claim(1000);
    await queue.add('third', { runAt: 700 });
    expect(await claim(1000)).toEqual(['third', ...range(2000).slice(1599)]);
  });

  test('a queue that is paused in a backlog gives no more', async () => {
    const { queue, claim } = await backlogIn(newPlace());
    await queue.pause();
    expect(await claim(200)).toEqual([]);
  });
});
