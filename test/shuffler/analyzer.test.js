import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { respond } from '../../dist/shuffler/format/randomized-response.js';
import { readRandomize } from '../../dist/shuffler/format/values.js';
import { Waybill } from '../../dist/waybill.js';
import { ManualClock } from '../support/clock.js';
import { layerOf } from '../support/envelopes.js';
import { failure, range, tally } from '../support/helpers.js';
import { day, startAnalyzer, startShuffler, topic } from '../support/reports.js';
import { onEachDatabase, SqlitePlace } from '../support/targets.js';

async function openAnalyzer(place, config) {
  const clock = new ManualClock();
  const waybill = await place.open({ clock });
  await waybill.analyzer.configure(topic, config);
  const key = await waybill.analyzer.publicKey();
  const { releases } = Waybill.backendOf(waybill).services;
  return {
    clock,
    analyzer: waybill.analyzer,
    inner: (json, binding = `${topic}\n\n${day}\n`) => layerOf(Buffer.from(json.padEnd(64)), key, binding),
    deliver: (reports, rest) =>
      releases.deliver({
        topic,
        crowd: '',
        day,
        release: randomUUID(),
        offset: 0,
        total: reports.length,
        reports,
        ...rest,
      }),
  };
}

onEachDatabase((createPlace) => {
  test('each report is counted once, and what does not open as it was sealed is set aside', async () => {
    const { analyzer, inner, deliver, clock } = await openAnalyzer(createPlace(), { keep: '60d' });
    await analyzer.configure('other');
    const [good, early, late] = await Promise.all(range(3).map(() => inner('"dark"')));
    for (const relabelled of [{ crowd: 'bsd' }, { day: '2030-01-02' }, { topic: 'other' }])
      await deliver([good], relabelled);
    const bad = [Buffer.alloc(0), Buffer.alloc(116), ...(await Promise.all(['{', '1e999'].map((json) => inner(json))))];
    await Promise.all([deliver([good, ...bad, good]), deliver([good, ...bad])]);

    await analyzer.rotateKey({ overlap: '1d' });
    await deliver([early]);
    await clock.advance('1d');
    await deliver([late]);
    expect(await analyzer.counts(topic)).toEqual([{ day, crowd: '', value: 'dark', count: 2 }]);
    expect((await analyzer.topics()).map(({ reports, setAside }) => [reports, setAside])).toEqual([
      [2, 7],
      [0, 1],
    ]);
    const setAside = await Array.fromAsync(analyzer.setAside(topic));
    expect(setAside.map(({ sealed }) => Buffer.from(sealed))).toEqual([good, good, ...bad, late]);
    await expect(deliver([good], { topic: 'unknown' })).rejects.toEqual(failure('NOT_FOUND'));
    await expect(deliver([good], { day: 'today' })).rejects.toEqual(failure('INVALID_ARGUMENT'));

    await clock.advance('59d');
    await clock.tickUntil(async () => (await Array.fromAsync(analyzer.reports(topic))).length === 0);
    expect(await Array.fromAsync(analyzer.setAside(topic))).toHaveLength(1);
    expect(await analyzer.counts(topic)).toMatchObject([{ count: 2 }]);
  });

  test('counts, privacy levels and reports are read in pages, with nothing lost between them', async () => {
    const place = createPlace();
    const { analyzer } = await openAnalyzer(place, { randomize: { values: [1, 2, 3], epsilon: 1 } });
    const sql = await place.connect();
    const rows = range(1200).map((n) => `'${topic}', '${day}', '${1000 + Math.floor(n / 3)}', '${1 + (n % 3)}'`);
    for (const table of ['counts', 'releases'])
      await sql(`insert into analyzer_${table} values ${rows.map((row) => `(${row}, 7)`)}`);
    await sql(
      `insert into analyzer_reports (topic, day, crowd, json, mark) values ${rows.map((row, n) => `(${row}, '${n}')`)}`,
    );

    expect(tally((await analyzer.counts(topic)).map(({ count }) => count))).toEqual({ 7: 1200 });
    expect(await analyzer.privacy(topic)).toHaveLength(1200);
    expect((await Array.fromAsync(analyzer.reports(topic))).map(({ value }) => value)).toEqual(
      range(1200).map((n) => 1 + (n % 3)),
    );
    await analyzer.remove(topic);
    expect(await sql('select day from analyzer_counts union select day from analyzer_reports')).toEqual([]);
  });
});

test('a sender tells the truth as often as its epsilon allows, and lies evenly', () => {
  const randomization = readRandomize({ values: ['a', 'b', 'c'], epsilon: Math.log(2) });
  const counts = tally(range(20_000).map(() => JSON.parse(respond('"a"', randomization))));
  for (const [value, share] of Object.entries({ a: 0.5, b: 0.25, c: 0.25 })) {
    expect(Math.abs(counts[value] - 20_000 * share)).toBeLessThan(450);
  }
});

test('randomized counts are corrected, with margins and the privacy level of each release', async () => {
  const randomize = { values: ['dark', 'light', 'sepia'], epsilon: Math.log(8) };
  const { analyzer, inner, deliver } = await openAnalyzer(new SqlitePlace(), { randomize, delta: 0.9 });
  const binding = `${topic}\n\n${day}\n{"epsilon":${Math.log(8)},"values":["dark","light","sepia"]}`;
  const given = [...Array(170).fill('"dark"'), ...Array(30).fill('"light"'), '"unlisted"'];
  const reports = await Promise.all([...given.map((json) => inner(json, binding)), inner('"dark"')]);
  const release = randomUUID();
  await deliver(reports.slice(0, 100), { release });
  await deliver(reports.slice(50), { release });

  expect(await analyzer.counts(topic)).toEqual([
    { day, crowd: '', value: 'dark', observed: 170, count: 214, margin: 16 },
    { day, crowd: '', value: 'light', observed: 30, count: 14, margin: 13 },
    { day, crowd: '', value: 'sepia', observed: 0, count: -29, margin: 12 },
  ]);
  expect(await analyzer.privacy(topic)).toEqual([
    { day, crowd: '', release, reports: 200, delta: 0.9, epsilon: expect.closeTo(1.0704, 3) },
  ]);
  expect(await analyzer.topics()).toEqual([{ name: topic, reports: 200, setAside: 2, randomize }]);
  await expect(analyzer.configure(topic, { randomize: null })).rejects.toEqual(
    failure('INVALID_ARGUMENT', /new topic/),
  );
});

test('what seal randomizes, the analyzer opens, in whatever order each lists the values', async () => {
  const { analyzer, to } = await startAnalyzer({ randomize: { values: [true, false], epsilon: 0.01 } });
  const { shuffler, seal, release } = await startShuffler(new SqlitePlace(), { to }, analyzer);
  await shuffler.submit(
    await seal(range(40).map(() => ({ value: true, randomize: { values: [false, true], epsilon: 0.01 } }))),
  );
  await release(40);
  const [lies, truths] = (await analyzer.counts(topic)).map(({ observed }) => observed);
  expect([lies + truths, lies > 0, truths > 0]).toEqual([40, true, true]);
});
