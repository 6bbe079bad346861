import { expect, test } from 'vitest';
import { catchUp, firstTick } from '../../dist/queue/ticks.js';
import { ManualClock } from '../support/clock.js';
import { countsOf, failure, range } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

const hourMs = 3_600_000;

onEachTarget((newPlace) => {
  async function scheduled(options, open) {
    const clock = new ManualClock();
    const queue = await newPlace().queue({ clock, ...open });
    await queue.schedule('s', options);
    /** Jumps ahead, and waits until the schedule has caught up. */
    const pass = async (ms) => {
      await clock.advance(ms);
      await expect.poll(async () => (await queue.schedules())[0].nextAt.getTime()).toBeGreaterThan(clock.now());
      return countsOf(queue);
    };
    return { clock, queue, pass };
  }

  test('a schedule adds its job at each tick in its zone, until it is removed', async () => {
    const options = { cron: '30 2 * * *', timezone: 'Asia/Tokyo', data: { n: 1 }, priority: 3, key: 'k' };
    const { queue, pass } = await scheduled(options);
    expect(await queue.schedules()).toEqual([
      {
        ...{ name: 's', cron: '30 2 * * *', timezone: 'Asia/Tokyo', data: { n: 1 } },
        ...{ missed: 'once', overlap: true, jitter: 0, nextAt: new Date('2030-01-01T17:30Z') },
      },
    ]);
    expect([await pass(17.5 * hourMs - 1), await pass(1)]).toEqual([{}, { waiting: 1 }]);
    const [{ lastJobId }] = await queue.schedules();
    expect(await queue.get(lastJobId)).toMatchObject({ data: { n: 1 }, priority: 3, key: 'k' });
    expect(await pass(24 * hourMs)).toEqual({ waiting: 1, blocked: 1 });
    expect([await queue.unschedule('s'), await queue.unschedule('s'), await queue.schedules()]).toEqual([
      true,
      false,
      [],
    ]);
  });

  test('a tick gives one job, however many clients define the schedule', async () => {
    const place = newPlace();
    const queues = await Promise.all(range(3).map(() => place.queue()));
    const define = () => Promise.all(queues.map((queue) => queue.schedule('s', { every: 100, missed: 'all' })));
    // A client that comes late is told a later tick.
    const first = Math.min(...(await define()).map(({ nextAt }) => nextAt));
    await expect.poll(async () => (await define()) && (await queues[0].counts()).waiting).toBeGreaterThan(5);

    // It stands still between two ticks for long enough to be counted.
    const agree = async () => {
      const [[before], { waiting }, [after]] = [
        await queues[0].schedules(),
        await queues[1].counts(),
        await queues[2].schedules(),
      ];
      return [after.nextAt - before.nextAt, (after.nextAt - first) / 100 - waiting];
    };
    await expect.poll(agree).toEqual([0, 0]);
  });

  test.each([
    ['once', 5, 1],
    ['all', 5, 5],
    ['all', 5000, 100],
    ['skip', 5, 0],
  ])('missed: %s makes %i missed ticks %i jobs', async (missed, ticks, jobs) => {
    const { pass } = await scheduled({ every: '1h', missed });
    expect((await pass((ticks + 0.5) * hourMs)).waiting ?? 0).toBe(jobs);
    expect(await pass(hourMs / 2)).toEqual({ waiting: jobs + 1 });
  });

  test('defining it again keeps its next tick, unless its ticks have changed', async () => {
    const { clock, queue } = await scheduled({ every: '1h', data: 'old' });
    const [{ nextAt }] = await queue.schedules();
    await clock.advance('10m');
    expect(await queue.schedule('s', { every: '60m', data: new Uint8Array([1]), jitter: 5 })).toEqual({ nextAt });
    expect(await queue.schedules()).toMatchObject([{ data: new Uint8Array([1]), jitter: 5 }]);
    expect((await queue.schedule('s', { every: '1m' })).nextAt.getTime()).toBe(clock.now() + 60_000);
  });

  test("with overlap: false a tick is skipped while the last one's job is open", async () => {
    const { queue, pass } = await scheduled({ every: '1h', overlap: false, missed: 'all' });
    expect([await pass(3 * hourMs), await pass(hourMs)]).toEqual([{ waiting: 1 }, { waiting: 1 }]);
    await queue.cancel({ state: 'waiting' });
    expect(await pass(hourMs)).toEqual({ waiting: 1, cancelled: 1 });
  });

  test('jitter delays the job, and not the ticks', async () => {
    const { clock, queue, pass } = await scheduled({ every: '1h', jitter: '10m' }, { random: () => 0.5 });
    await pass(hourMs);
    const [[job], [{ nextAt }]] = [await Array.fromAsync(queue.list()), await queue.schedules()];
    expect([job.state, job.runAt - clock.now(), nextAt - clock.now()]).toEqual(['delayed', 300_000, hourMs]);
  });

  test('a bad schedule is refused when it is defined', async () => {
    const queue = await newPlace().queue();
    const bad = [
      [{ cron: '61 * * * *' }, /minute: 61/],
      [{ cron: 'daily' }, /not a cron expression/],
      [{ cron: '2031-01-01T00:00:00' }, /not a cron expression/],
      [{ cron: '0 0 30 2 *' }, /no time to come/],
      [{ cron: '@daily', timezone: 'Mars/Olympus' }, /'Mars\/Olympus' is not a time zone/],
      [{ cron: '@daily', every: '1d' }, /either cron or every/],
      [{}, /either cron or every/],
      [{ every: 1 }, /at least 10 ms/],
      [{ every: '1h', missed: 'some' }, /once, all, skip/],
    ];
    for (const [options, why] of bad)
      await expect(queue.schedule('s', options)).rejects.toEqual(failure('INVALID_ARGUMENT', why));
    expect(await queue.schedules()).toEqual([]);
  });
});

test.each([
  ['a skipped time fires right after the gap', '30 2 * * *', '03-30T12:00', ['03-31T01:00', '04-01T00:30']],
  ['a repeated time fires once', '30 2 * * *', '10-26T12:00', ['10-27T00:30', '10-28T01:30']],
  ['so does one in a list', '30 2,14 * * *', '10-26T13:00', ['10-27T00:30', '10-27T13:30']],
  [
    'a wildcard keeps its interval in spring',
    '*/30 * * * *',
    '03-31T00:15',
    ['03-31T00:30', '03-31T01:00', '03-31T01:30'],
  ],
  ['and in autumn', '0 * * * *', '10-26T23:30', ['10-27T00:00', '10-27T01:00', '10-27T02:00']],
])('across a clock change %s', (_, cron, from, expected) => {
  const timing = { cron, timezone: 'Europe/Berlin' };
  const ticks = [firstTick(timing, Date.parse(`2030-${from}Z`))];
  while (ticks.length < expected.length) ticks.push(catchUp(timing, ticks.at(-1), ticks.at(-1)).nextAt);
  expect(ticks.map((tick) => new Date(tick).toISOString().slice(5, 16))).toEqual(expected);
});
