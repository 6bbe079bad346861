import { expect, test } from 'vitest';
import { failure, range } from '../support/helpers.js';
import { day, startAnalyzer, startShuffler, topic } from '../support/reports.js';
import { onEachTarget } from '../support/targets.js';

onEachTarget((createPlace) => {
  test('a crowd is released and counted once, however often it is sent, and a smaller one stays', async () => {
    const { analyzer, to } = await startAnalyzer();
    const { shuffler, seal, release, status } = await startShuffler(createPlace(), { to, batchSize: 2 }, analyzer);
    const linux = await seal(['dark', 'light', 'dark'].map((value) => ({ crowd: 'linux', value })));
    const others = await Promise.all(range(2).map(() => seal({ crowd: 'bsd' })));
    await Promise.all([linux, linux, ...others, ...others].map((envelope) => shuffler.submit(envelope)));
    await release(3);
    const counted = [
      { day, crowd: 'linux', value: 'dark', count: 2 },
      { day, crowd: 'linux', value: 'light', count: 1 },
    ];
    expect(await analyzer.counts(topic)).toEqual(counted);

    await shuffler.submit(linux);
    await shuffler.submit(await seal({ crowd: 'bsd' }));
    await release(6);
    expect(await analyzer.counts(topic)).toEqual([{ day, crowd: 'bsd', value: 'dark', count: 3 }, ...counted]);
    expect(await status()).toMatchObject({ url: to.url, threshold: 3, waiting: 0, abandoned: 0 });
  });

  test('one node plays both roles only in development, and then counts what it releases', async () => {
    const place = createPlace();
    const { waybill, shuffler, keys, seal, release } = await startShuffler(place, {
      to: { url: 'http://127.0.0.1:9' },
    });
    const { analyzer } = waybill;
    const both = failure('INVALID_ARGUMENT', /could tell who sent what/);
    await expect(analyzer.configure(topic)).rejects.toEqual(both);
    await analyzer.configure('other');
    await expect(shuffler.configure('other', { to: { url: 'http://127.0.0.1:9' } })).rejects.toEqual(both);

    await shuffler.configure(topic, { development: true, to: null });
    await analyzer.configure(topic);
    keys.analyzer = await analyzer.publicKey();
    const values = [{ a: 1, b: [null] }, { b: [null], a: 1 }, '\0\ud800', 1, '1'];
    await shuffler.submit(await seal(values.map((value) => ({ value }))));
    await release(5);

    expect((await analyzer.counts(topic)).map(({ value, count }) => [value, count])).toEqual([
      ['1', 1],
      ['\0\ud800', 1],
      [1, 1],
      [values[0], 2],
    ]);
    const received = await Array.fromAsync(analyzer.reports(topic));
    expect(received).toHaveLength(5);
    expect(received).toEqual(expect.arrayContaining(values.map((value) => ({ day, crowd: '', value }))));
    expect(await analyzer.counts(topic, { from: '2030-01-02' })).toEqual([]);
    expect(await analyzer.counts(topic, { from: day, to: new Date(day) })).toHaveLength(4);
    expect(await analyzer.topics()).toEqual([
      { name: topic, reports: 5, setAside: 0 },
      { name: 'other', reports: 0, setAside: 0 },
    ]);

    expect([await analyzer.remove(topic), await analyzer.remove(topic)]).toEqual([true, false]);
    await expect(analyzer.counts(topic)).rejects.toEqual(failure('NOT_FOUND', /no topic/));
    await analyzer.configure(topic);
    expect([await analyzer.counts(topic), await Array.fromAsync(analyzer.reports(topic))]).toEqual([[], []]);
    expect(place.errors).toEqual([]);
  });
});
