import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../dist/server/index.js';
import { failure, never, range } from '../support/helpers.js';
import { day, startAnalyzer, startEndpoint, startNode, startShuffler, topic } from '../support/reports.js';
import { anyPorts, onEachDatabase, SqlitePlace } from '../support/targets.js';

onEachDatabase((createPlace) => {
  test('a batch that failed is sent again as it was, across a restart, and late arrivals stay out of it', async () => {
    let healthy = false;
    const endpoint = await startEndpoint(({ offset }) => (offset > 0 && !healthy ? 500 : 200));
    const place = createPlace();
    const first = await startShuffler(place, { to: { ...endpoint.to, token: 'secret' }, batchSize: 2 });
    const { clock } = first;
    const sent = await first.fill(5);
    await clock.advance('1h');
    await clock.tickUntil(async () => endpoint.requests.length >= 3 && (await first.status()).lastError);
    expect(await first.status()).toMatchObject({ releasing: 3, released: 2, lastError: expect.stringMatching(/500/) });
    expect(place.errors).toContainEqual(failure('RELEASE_FAILED', /'app\/theme' will be tried again/));
    await first.fill(2);
    await first.waybill.close();

    healthy = true;
    const second = await startShuffler(place, { batchSize: 1000 }, undefined, clock);
    await second.release(5);
    expect(endpoint.reports().sort()).toEqual(sent.sort());
    const { release } = endpoint.taken[0];
    expect(endpoint.taken).toMatchObject(
      [0, 2, 4].map((offset) => ({ topic, crowd: '', day, release, offset, total: 5 })),
    );
    const tries = endpoint.requests.filter(({ batch }) => batch.offset === 2);
    expect(new Set(tries.map(({ body }) => body)).size).toBe(1);
    for (const { headers, body } of tries) {
      expect(headers).toEqual({
        authorization: 'Bearer secret',
        'idempotency-key': `${release}-2`,
        'content-type': 'application/json',
        'content-length': String(body.length),
        connection: 'keep-alive',
        host: new URL(endpoint.to.url).host,
      });
    }
    await expect.poll(() => endpoint.connections).toBe(0);
  });

  test('the order out has no relation to the order in, within batches or across them', async () => {
    const endpoint = await startEndpoint();
    const { fill, release } = await startShuffler(createPlace(), { to: endpoint.to, batchSize: 400 });
    const sent = [];
    for (const _ of range(10)) sent.push(...(await fill(400)));
    await release(4000);
    const rankOf = new Map(sent.map((report, rank) => [report, rank]));
    const ranks = endpoint.reports().map((report) => rankOf.get(report));
    const { length } = ranks;
    expect(ranks.toSorted((a, b) => a - b)).toEqual(range(length));

    // A uniform permutation breaks each of these bounds less than once in 100,000,000 runs.
    const sum = (values) => values.reduce((a, b) => a + b, 0);
    const middle = (length - 1) / 2;
    const correlation = (others) =>
      sum(ranks.map((rank, index) => (rank - middle) * (others[index] - middle))) / ((length ** 3 - length) / 12);
    const next = [...ranks.slice(1), ranks[0]];
    for (const others of [range(length), next])
      expect(Math.abs(correlation(others))).toBeLessThan(6 / Math.sqrt(length));

    const cells = Array(100).fill(0);
    for (const [index, rank] of ranks.entries()) cells[Math.floor(rank / 400) * 10 + Math.floor(index / 400)]++;
    const chiSquared = sum(cells.map((count) => (count - 40) ** 2 / 40));
    expect(chiSquared).toBeGreaterThan(25);
    expect(chiSquared).toBeLessThan(180);
  });

  test('of two engines only one dispatches, and the other takes over when it ends', async () => {
    const endpoint = await startEndpoint();
    const place = createPlace();
    const one = await startShuffler(place, { to: endpoint.to, batchSize: 1, threshold: 10 });
    const two = await startShuffler(place, {}, undefined, one.clock);
    expect(two.keys.shuffler).toBe(one.keys.shuffler);
    await Promise.all([one.fill(5), two.fill(5)]);
    // The clock then stands still, so no term ends.
    await one.clock.advance('1h');
    await expect.poll(async () => (await one.status()).released).toBe(10);
    expect(endpoint.requests.map(({ batch }) => batch.offset)).toEqual(range(10));

    await one.waybill.close();
    await two.fill(10);
    await two.release(20);
  });
});

test('a failing bucket or destination stops no other, backs off, and is given up in the end', async () => {
  const refusedAt = [];
  const picky = await startEndpoint(({ crowd }) => (crowd === 'bad' && refusedAt.push(clock.now()) ? 400 : 200));
  const silent = await startEndpoint(never);
  const place = new SqlitePlace();
  const { shuffler, fill, clock, status } = await startShuffler(place, { to: picky.to, giveUpAfter: '1d' });
  await shuffler.configure('a/silent', { to: { ...silent.to, timeout: '1h' }, threshold: 3, every: '1h' });
  await Promise.all([fill(3, { topic: 'a/silent' }), ...['bad', 'a', 'b'].map((crowd) => fill(3, { crowd }))]);
  await clock.advance('1h');
  await clock.tickUntil(async () => (await status()).released === 6 && silent.requests.length === 1);

  await clock.tickUntil(() => refusedAt.length >= 5);
  for (const n of range(4)) expect(refusedAt[n + 1] - refusedAt[n]).toBeGreaterThanOrEqual(750 * 2 ** n);

  await clock.advance('1d');
  await clock.tickUntil(async () => (await status()).abandoned === 3);
  expect(await status()).toMatchObject({ releasing: 0, released: 6, lastError: undefined });
  await expect.poll(() => place.errors).toContainEqual(failure('EXPIRED', /crowd 'bad' and 2030-01-01 was given up/));

  await shuffler.configure('a/silent', { to: { ...silent.to, timeout: 20 } });
  await clock.tickUntil(async () => /no answer within 20 ms/.test((await status('a/silent')).lastError));
  await shuffler.configure('a/silent', { to: picky.to });
  await clock.tickUntil(async () => (await status('a/silent')).released === 3);
});

test('there are pauses between batches and between buckets', async () => {
  const times = [];
  const endpoint = await startEndpoint(() => void times.push(clock.now()));
  const config = { to: endpoint.to, batchSize: 2, batchPause: '3s', bucketPause: '9s' };
  const { fill, release, clock } = await startShuffler(new SqlitePlace(), config);
  await Promise.all([fill(3, { crowd: 'a' }), fill(3, { crowd: 'b' })]);
  await release(6);
  const gaps = range(3).map((n) => times[n + 1] - times[n]);
  expect(gaps.map((gapMs, n) => gapMs >= [3000, 9000, 3000][n])).toEqual([true, true, true]);
});

test('a report is deleted only once its receiver has answered', async () => {
  const answer = Promise.withResolvers();
  const endpoint = await startEndpoint(() => answer.promise);
  const { fill, release, clock, status } = await startShuffler(new SqlitePlace(), { to: endpoint.to });
  await fill(3);
  await clock.advance('1h');
  await clock.tickUntil(() => endpoint.requests.length > 0);
  expect(await status()).toMatchObject({ releasing: 3, released: 0 });
  answer.resolve(200);
  await release(3, 0);
});

test('a shuffler that is its own destination, or has a key that TLS refuses, says so and keeps its reports', async () => {
  const { waybill, shuffler, fill, clock, status } = await startShuffler(new SqlitePlace(), { development: true });
  const { grpcUrl, token, close } = await serve(waybill, anyPorts);
  onTestFinished(close);
  await shuffler.configure(topic, { to: { url: grpcUrl, token } });
  await fill(3);
  await clock.advance('1h');
  await clock.tickUntil(async () => /its own destination/.test((await status()).lastError));

  const tls = { cert: '-----BEGIN nothing', key: '-----BEGIN nothing' };
  await shuffler.configure(topic, { to: { url: 'grpcs://127.0.0.1:9', tls } });
  await clock.tickUntil(async () => /PEM/.test((await status()).lastError));
  expect(await status()).toMatchObject({ releasing: 3, released: 0 });
});

test("a further shuffler gathers several shufflers' releases into a crowd of its own", async () => {
  const { analyzer, to } = await startAnalyzer();
  const first = await startShuffler(new SqlitePlace(), { to }, analyzer);
  const { node, server } = await startNode({}, { clock: first.clock });
  await node.shuffler.configure(topic, { to, threshold: 5, every: 0 });
  const { token } = await node.tokens.create({ name: 'first', allow: { release: ['app/*'] } });
  await first.shuffler.configure(topic, { to: { url: server.grpcUrl, token } });

  await first.shuffler.submit(await first.seal([{}, {}, {}]));
  await first.release(3);
  await first.clock.advance('1h');
  await first.shuffler.submit(await first.seal([{}, {}, {}]));
  expect(await analyzer.counts(topic)).toEqual([]);
  await first.release(6);
  await first.clock.tickUntil(async () => (await analyzer.counts(topic)).length > 0);
  expect(await analyzer.counts(topic)).toEqual([{ day, crowd: '', value: 'dark', count: 6 }]);
});

test('two shufflers that point at each other say so, and lose no report', async () => {
  const { analyzer, to } = await startAnalyzer();
  const first = await startShuffler(new SqlitePlace(), { to }, analyzer);
  const second = await startShuffler(new SqlitePlace(), { to, every: 0 }, analyzer, first.clock);
  for (const [from, next] of [
    [first, second],
    [second, first],
  ]) {
    const { grpcUrl, token, close } = await serve(next.waybill, anyPorts);
    onTestFinished(close);
    await from.shuffler.configure(topic, { to: { url: grpcUrl, token }, every: 0 });
  }

  await first.shuffler.submit(await first.seal([{}, {}, {}]));
  await first.clock.tickUntil(async () => /round a loop/.test((await second.status()).lastError));
  await second.shuffler.configure(topic, { to });
  await first.clock.tickUntil(async () => (await analyzer.counts(topic)).length > 0);
  expect(await analyzer.counts(topic)).toEqual([{ day, crowd: '', value: 'dark', count: 3 }]);
});
