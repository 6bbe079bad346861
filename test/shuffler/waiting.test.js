import { expect, test } from 'vitest';
import { envelopeOf, fakeReport } from '../support/envelopes.js';
import { range, tally } from '../support/helpers.js';
import { connectToHold, day, startEndpoint, startShuffler, topic } from '../support/reports.js';
import { onEachDatabase, SqlitePlace } from '../support/targets.js';

const hourMs = 3_600_000;

onEachDatabase((createPlace) => {
  test('only a tick releases: not the threshold, not a restart, and ticks that were missed run once', async () => {
    const [place, endpoint] = [createPlace(), await startEndpoint()];
    const config = { to: endpoint.to };
    const first = await startShuffler(place, config);
    const { clock } = first;
    const startedAt = clock.now();
    await first.fill(3);
    await clock.advance('30m');
    await first.waybill.close();

    const second = await startShuffler(place, config, undefined, clock);
    await clock.advance('29m');
    await second.fill(1);
    expect(await second.status()).toMatchObject({
      nextReleaseAt: new Date(startedAt + hourMs),
      releasing: 0,
      released: 0,
    });
    await second.waybill.close();

    await clock.advance('5h30m');
    const third = await startShuffler(place, config, undefined, clock);
    await third.release(4, 0);
    await third.fill(3);
    await clock.advance('10m');
    await third.fill(2);
    await third.release(9, '21m');
    expect(endpoint.taken.map(({ total }) => total)).toEqual([4, 5]);
  });

  test("a small bucket's reports are destroyed by their day of arrival, and a crowd's never are", async () => {
    const [place, endpoint] = [createPlace(), await startEndpoint()];
    const { fill, clock, release, shuffler, status } = await startShuffler(place, { to: endpoint.to, every: '6d' });
    const sql = await connectToHold(place);
    const held = async () => Number((await sql('select count(*) as count from shuffler_reports'))[0].count);
    await Promise.all([fill(1, { crowd: 'slow' }), fill(2, { crowd: 'rare' })]);
    const crowd = await fill(3, { crowd: 'large' });
    await clock.advance('1d');
    const slow = await fill(1, { crowd: 'slow' });

    await clock.advance('3d23h59m');
    await fill(1, { crowd: 'slow', day: '2030-01-05' });
    expect(await held()).toBe(8);
    await clock.advance('1m');
    await clock.tickUntil(async () => (await held()) === 5);
    slow.push(...(await fill(2, { crowd: 'slow' })));
    await release(6, '1d');
    expect(endpoint.reports().sort()).toEqual([...crowd, ...slow].sort());

    expect([await shuffler.remove(topic), await status(), await held()]).toEqual([true, undefined, 0]);
    expect(await sql('select pile from shuffler_lots union select id from shuffler_piles')).toEqual([]);
    await clock.advance('31d');
    await clock.tickUntil(async () => (await sql('select mark from shuffler_marks')).length === 0);
    expect(place.errors).toEqual([]);
  });
});

test('every: 0 is each second', async () => {
  const { to } = await startEndpoint();
  const { fill, release, status, clock } = await startShuffler(new SqlitePlace(), { to, every: 0 });
  await fill(3);
  expect((await status()).nextReleaseAt - clock.now()).toBe(1000);
  await release(3, '1s');
});

test('noise only raises the threshold, by an amount that later ticks do not draw again', async () => {
  const endpoint = await startEndpoint();
  const { shuffler, keys, clock, status, fill, release } = await startShuffler(new SqlitePlace(), {
    to: endpoint.to,
    noise: 2,
  });
  const buckets = (size, count) =>
    range(count).flatMap((n) => range(size).map(() => fakeReport({ topic, day, crowd: `${size} ${n}` })));
  await shuffler.submit(await envelopeOf([...buckets(2, 100), ...buckets(3, 90), ...buckets(5, 20)], keys.shuffler));
  await clock.advance('1h');
  await clock.tickUntil(async () => (await status()).released > 0);
  await expect.poll(async () => (await status()).releasing).toBe(0);

  const sizes = tally(endpoint.taken.map(({ total }) => total));
  expect(sizes).toEqual({ 3: expect.any(Number), 5: 20 });
  expect(sizes[3]).toBeLessThan(60);
  const { released } = await status();
  await fill(5);
  await release(released + 5);
});
