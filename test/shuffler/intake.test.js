import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { envelopeOf, fakeReport, layerOf } from '../support/envelopes.js';
import { failure, range } from '../support/helpers.js';
import { day, startEndpoint, startShuffler, topic } from '../support/reports.js';
import { onEachDatabase, SqlitePlace } from '../support/targets.js';

const label = { topic, crowd: '', day };

onEachDatabase((createPlace) => {
  test('an envelope with any fault is refused whole, and harms none that came with it', async () => {
    const endpoint = await startEndpoint();
    const { shuffler, keys, seal, release } = await startShuffler(createPlace(), { to: endpoint.to, threshold: 1 });
    const tampered = await seal({});
    tampered[100] ^= 1;
    const lowOrder = (await seal({})).fill(0, 4, 36);
    const refusals = [
      [seal([{}, { topic: 'unknown' }]), 'NOT_FOUND', /no topic 'unknown'/],
      [seal([{}, { day: '2029-12-24' }]), 'INVALID_ARGUMENT', /from 2029-12-25 to 2030-01-02/],
      [seal([{}, { day: '2030-01-03' }]), 'INVALID_ARGUMENT', /sender's clock/],
      [Buffer.from(JSON.stringify({ ...label, value: 'dark' })), 'INVALID_ARGUMENT', /not a sealed envelope/],
      ['text', 'INVALID_ARGUMENT', /Uint8Array/],
      [new Uint8Array(600_000), 'TOO_LARGE', /at most/],
      ...[tampered, lowOrder, randomBytes(564)].map((bytes) => [bytes, 'INVALID_ARGUMENT', /can open/]),
      [layerOf(Buffer.alloc(512), keys.shuffler), 'INVALID_ARGUMENT', /at least one report/],
      [layerOf(Buffer.alloc(512, 0xff), keys.shuffler), 'INVALID_ARGUMENT', /sealed and padded/],
      [envelopeOf([fakeReport(label), fakeReport(label, 4)], keys.shuffler), 'INVALID_ARGUMENT', /sealed and padded/],
      [envelopeOf([fakeReport({ ...label, crowd: '\0' })], keys.shuffler), 'INVALID_ARGUMENT', /control character/],
    ];
    const bad = await Promise.all(refusals.map(([envelope]) => envelope));
    const good = await seal([{ day: '2029-12-25' }, { day: '2030-01-02' }]);
    const outcomes = await Promise.all(
      [...bad, good].map((envelope) => shuffler.submit(envelope).catch((error) => error)),
    );
    expect(outcomes).toEqual([...refusals.map(([, code, message]) => failure(code, message)), undefined]);
    await release(2);
  });

  test('a rotated key works until its overlap ends', async () => {
    const place = createPlace();
    const { shuffler, keys, seal, clock } = await startShuffler(place, { to: { url: 'http://127.0.0.1:9' } });
    const [during, after] = [await seal({ crowd: 'a' }), await seal({ crowd: 'b' })];
    const rotated = await shuffler.rotateKey({ overlap: '1d' });
    expect([rotated === keys.shuffler, await shuffler.publicKey()]).toEqual([false, rotated]);
    keys.shuffler = rotated;
    await clock.advance('23h');
    await shuffler.submit(during);
    await clock.advance('1h');
    await expect(shuffler.submit(after)).rejects.toEqual(failure('INVALID_ARGUMENT', /present key/));
    await shuffler.submit(await seal({}));
    const sql = await place.connect();
    await clock.tickUntil(async () => (await sql('select role from report_keys')).length === 1);
  });

  test('a full topic refuses new reports, but not replays, until its release makes room', async () => {
    const { to } = await startEndpoint();
    const { shuffler, seal, release } = await startShuffler(createPlace(), { to, capacity: 4 });
    const [three, two] = [await seal([{}, {}, {}]), await seal([{}, {}])];
    await shuffler.submit(three);
    await expect(shuffler.submit(two)).rejects.toEqual(failure('TOPIC_FULL'));
    await shuffler.submit(three);
    await release(3);
    await shuffler.submit(two);
    await shuffler.submit(await seal({}));
    await release(6);
  });
});

test('jobs are added while an envelope of many crowds is being stored', async () => {
  const { to } = await startEndpoint();
  const place = Object.assign(new SqlitePlace(), { defaults: { thread: false } });
  const { waybill, shuffler, keys, status } = await startShuffler(place, { to, threshold: 1 });
  const reports = range(900).map((n) => fakeReport({ ...label, crowd: `crowd ${n}` }));
  const envelope = await envelopeOf(reports, keys.shuffler);
  expect((await status()).waiting).toBe(0);

  let [stored, added] = [false, 0];
  const storing = shuffler.submit(envelope).finally(() => {
    stored = true;
  });
  for (; !stored; added++) await waybill.queue('jobs').add(added);
  await storing;
  expect(added).toBeGreaterThan(20);
  expect((await status()).waiting).toBe(900);
});

test('a share of the reports is dropped, and a replay gives none of them a second chance', async () => {
  const { to } = await startEndpoint();
  const { shuffler, keys, status } = await startShuffler(new SqlitePlace(), {
    to,
    threshold: 1,
    dropProbability: 0.25,
  });
  const reports = range(1000).map(() => fakeReport(label));
  await shuffler.submit(await envelopeOf(reports, keys.shuffler));
  const { waiting } = await status();
  // Seven standard deviations.
  expect(Math.abs(waiting - 750)).toBeLessThan(96);
  await shuffler.submit(await envelopeOf(reports, keys.shuffler));
  expect((await status()).waiting).toBe(waiting);
});

test('a replay is known for as long as the widest window could let it in', async () => {
  const { to } = await startEndpoint();
  const { shuffler, seal, release, status, clock } = await startShuffler(new SqlitePlace(), { to, threshold: 1 });
  const envelope = await seal({});
  await shuffler.submit(envelope);
  await release(1, '30d');
  await shuffler.configure(topic, { window: '30d' });
  await shuffler.submit(envelope);
  expect((await status()).waiting).toBe(0);
  await clock.advance('1d');
  await expect(shuffler.submit(envelope)).rejects.toEqual(failure('INVALID_ARGUMENT', /takes reports of the days/));
});

test("a node that only shuffles makes no analyzer's key, which a sender could pin by mistake", async () => {
  const { analyzer } = (await startShuffler(new SqlitePlace(), { to: { url: 'http://127.0.0.1:9' } })).waybill;
  await expect(analyzer.publicKey()).rejects.toEqual(failure('INVALID_ARGUMENT', /from the analyzer/));
  await expect(analyzer.rotateKey()).rejects.toEqual(failure('INVALID_ARGUMENT', /from the analyzer/));
  await analyzer.configure('another');
  expect(await analyzer.publicKey()).toMatch(/^analyzer1_/);
});

test('bad settings are refused, and nothing is made for a node that has no topic', async () => {
  const place = new SqlitePlace();
  const { shuffler, analyzer } = await place.open({ thread: false });
  const to = { url: 'grpc://127.0.0.1:9' };
  const refusals = [
    [{}, /needs a destination/],
    [{ to, threshold: 0 }, /threshold must be a whole number/],
    [{ to, capacity: 505, noise: 6 }, /capacity, which is 505, must be at least threshold plus noise/],
    [{ to, public: true, threshold: 1_000_000, noise: 1 }, /capacity, which is 1000000,/],
    [{ to, treshold: 5 }, /unknown option 'treshold'/],
    [{ to, every: 'often' }, /every: expected a duration/],
    [{ to, window: '31d' }, /30 days/],
    [{ to, dropProbability: 1 }, /under 1/],
    [{ to, origins: ['https://app.example/'] }, /no path/],
    [{ to: { url: 'analyzer:7420' } }, /starts with/],
    [{ to: { url: 'grpc://analyzer.example' } }, /unencrypted/],
    [{ to: { url: 'http://analyzer.example' } }, /unencrypted/],
    [{ to: { url: 'https://me:secret@analyzer.example' } }, /no password/],
    [{ to: { url: 'https://analyzer.example', cobalt: true } }, /Cobalt analyzer needs/],
    [{ to: { ...to, token: 'a\r\nb' } }, /printable/],
  ];
  for (const [config, message] of refusals) {
    await expect(shuffler.configure(topic, config)).rejects.toEqual(failure('INVALID_ARGUMENT', message));
  }
  await expect(shuffler.configure('app/*', { to })).rejects.toEqual(failure('INVALID_ARGUMENT', /topic name/));
  await expect(analyzer.configure(topic, { delta: 1 })).rejects.toEqual(failure('INVALID_ARGUMENT', /delta/));
  await expect(analyzer.counts(topic, { from: 'May' })).rejects.toEqual(failure('INVALID_ARGUMENT', /from/));
  expect([await shuffler.topics(), await analyzer.topics()]).toEqual([[], []]);
  expect(existsSync(join(place.url, 'shuffler.db'))).toBe(false);
});
