import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { build } from 'vite';
import { expect, onTestFinished, test } from 'vitest';
import { privacyLevel, seal } from '../../dist/report.js';
import { launchBrowser } from '../support/browser.js';
import { failure, range } from '../support/helpers.js';
import { root } from '../support/processes.js';
import { startAnalyzer, startEndpoint, startNode, startShuffler, topic } from '../support/reports.js';
import { has, SqlitePlace } from '../support/targets.js';

test('sizes fall into a few classes, and a randomized value is padded like its longest alternative', async () => {
  const endpoint = await startEndpoint();
  const { shuffler, seal, release } = await startShuffler(new SqlitePlace(), { to: endpoint.to, threshold: 1 });
  const short = await Promise.all([seal({ value: 1 }), seal({ value: 'secret'.repeat(10), crowd: 'linux' })]);
  expect(short.map(({ length }) => length)).toEqual([564, 564]);
  expect(Buffer.from(short[1]).toString('latin1')).not.toMatch(/secret|linux|theme/);

  const randomize = { values: ['a', 'b'.repeat(100)], epsilon: 20 };
  const values = [0, 62, 63, 254, 255, 1022].map((length) => ({ value: 'x'.repeat(length) }));
  await shuffler.submit(await seal([...values, { value: 'a', randomize }]));
  await release(7);
  const sizes = endpoint.reports().map((report) => Buffer.from(report, 'base64').length - 52);
  expect(sizes.sort((a, b) => a - b)).toEqual([64, 64, 256, 256, 256, 1024, 1024]);
});

test('seal refuses what it could not deliver faithfully', async () => {
  const keys = { shuffler: `shuffler1_${'C'.repeat(43)}`, analyzer: `analyzer1_${'C'.repeat(43)}` };
  const good = { topic, value: 'a' };
  const cycle = [];
  cycle.push(cycle);
  const refusals = [
    [[], 'INVALID_ARGUMENT', /at least one/],
    [undefined, 'INVALID_ARGUMENT', /needs a topic/],
    [{ ...good, crowd: 'a\nb' }, 'INVALID_ARGUMENT', /crowd/],
    [{ ...good, crowd: 'é'.repeat(128) }, 'INVALID_ARGUMENT', /255 bytes/],
    [{ ...good, day: '2030-02-30' }, 'INVALID_ARGUMENT', /day/],
    [{ ...good, day: new Date(Number.NaN) }, 'INVALID_ARGUMENT', /day/],
    [{ ...good, randomise: {} }, 'INVALID_ARGUMENT', /no randomise/],
    ...[undefined, Number.NaN, 1n, new Map(), [undefined], new Uint8Array(1), cycle].map((value) => [
      { topic, value },
      'INVALID_PAYLOAD',
      /plain JSON/,
    ]),
    [{ topic, value: 'x'.repeat(1023) }, 'TOO_LARGE', /1024 bytes/],
    [range(1001).map(() => good), 'TOO_LARGE', /1000 reports/],
    [{ ...good, randomize: { values: ['b', 'c'], epsilon: 1 } }, 'INVALID_ARGUMENT', /one of its/],
    [{ ...good, randomize: { values: ['a', 'a'], epsilon: 1 } }, 'INVALID_ARGUMENT', /different values/],
    [{ ...good, randomize: { values: ['a', 'b'], epsilon: 0 } }, 'INVALID_ARGUMENT', /epsilon/],
  ];
  for (const [report, code, message] of refusals)
    await expect(seal(report, keys)).rejects.toEqual(failure(code, message));

  for (const wrong of [undefined, { shuffler: keys.shuffler }, { shuffler: keys.analyzer, analyzer: keys.shuffler }]) {
    await expect(seal(good, wrong)).rejects.toEqual(failure('INVALID_ARGUMENT', /publicKey\(\)/));
  }
});

test('shuffling lowers epsilon only for a crowd that is large enough', () => {
  expect(privacyLevel({ reports: 100_000, epsilon: 4, delta: 1e-6 })).toBeCloseTo(0.5378, 5);
  expect(privacyLevel({ reports: 13_279, epsilon: 4 })).toBe(4);
  expect(privacyLevel({ reports: 13_280, epsilon: 4 })).toBeLessThan(1.2);
});

test.skipIf(!has.chromium)('in Chromium a small bundle seals reports, which beacons and fetch deliver', async () => {
  const { exports } = JSON.parse(readFileSync(`${root}package.json`, 'utf8'));
  const lib = { entry: root + exports['./report'].default, formats: ['iife'], name: 'waybill' };
  const [[{ output }], browser] = await Promise.all([
    build({ configFile: false, logLevel: 'silent', build: { lib, write: false } }),
    launchBrowser(),
  ]);
  onTestFinished(() => browser.close());
  const [{ code, moduleIds }] = output;
  const ours = moduleIds.filter((id) => id.startsWith(`${root}dist/`)).map((id) => readFileSync(id, 'utf8'));
  expect(ours.length).toBeGreaterThan(5);
  expect(ours.join()).not.toMatch(/'node:|\bBuffer\b|\bprocess\./);
  expect(code.length).toBeLessThan(50_000);

  const site = createServer((_, response) => response.setHeader('content-type', 'text/html').end('<title>App</title>'));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => site.close().closeAllConnections());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const { analyzer, to } = await startAnalyzer();
  const { node, server } = await startNode();
  await node.shuffler.configure(topic, { to, threshold: 3, every: 0, public: true, origins: [origin] });
  await node.shuffler.configure('elsewhere', { to, public: true, origins: ['https://other.example'] });
  const keys = { shuffler: await node.shuffler.publicKey(), analyzer: await analyzer.publicKey() };

  const page = await browser.newPage();
  await page.goto(origin);
  await page.addScriptTag({ content: code });
  const statuses = await page.evaluate(
    async ({ topic, keys, url }) => {
      const sealed = (name) => waybill.seal({ topic: name, value: 'dark', day: new Date() }, keys);
      const type = 'application/octet-stream';
      navigator.sendBeacon(url, await sealed(topic));
      navigator.sendBeacon(url, new Blob([await sealed(topic)], { type }));
      const post = async (name) =>
        fetch(url, { method: 'POST', headers: { 'content-type': type }, body: await sealed(name) });
      return [(await post(topic)).status, (await post('elsewhere')).status];
    },
    { topic, keys, url: `${server.httpUrl}/v1/reports` },
  );
  expect(statuses).toEqual([202, 403]);
  await expect.poll(() => analyzer.counts(topic)).toMatchObject([{ crowd: '', value: 'dark', count: 3 }]);
});
