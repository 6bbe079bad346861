import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readConfig } from '../../dist/cli/config.js';
import { csvLine } from '../../dist/cli/csv.js';
import { seal } from '../../dist/report.js';
import { failure, range } from '../support/helpers.js';
import { cli, startServer } from '../support/processes.js';
import { day, startAnalyzer, topic } from '../support/reports.js';
import { SqlitePlace, temporaryFolder } from '../support/targets.js';

function configFile(content, others = {}) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries({ ...others, 'waybill.yaml': content }))
    writeFileSync(join(folder, name), text);
  return join(folder, 'waybill.yaml');
}

test('a shuffler is set up by its config file, and the counts print as a table, JSON and CSV', async () => {
  const { node, analyzer, to } = await startAnalyzer();
  const randomize = { values: [true, false], epsilon: 20 };
  await analyzer.configure('app/vote', { randomize });
  const file = configFile(
    `{ grpc: false, http: false, reports: { listen: 0 }, shuffler: {
      ${topic}: &same { threshold: 3, every: 0, public: true, to: { url: '${to.url}', tokenFile: token } },
      app/vote: *same } }`,
    { token: `${to.token}\n` },
  );
  const [place, vendor] = [new SqlitePlace(), { url: to.url, options: { token: to.token } }];
  const { reportsUrl } = await startServer(place, ['--config', file]);
  const keys = {
    shuffler: (await cli(place, ['report-key', 'shuffler'])).stdout.trim(),
    analyzer: await analyzer.publicKey(),
  };
  const today = new Date().toISOString().slice(0, 10);
  const reports = [
    ...['=1+1', 'a,"b"\x1b', 7, '7'].map((value) => ({ topic, crowd: '@linux', value })),
    ...range(3).map(() => ({ topic: 'app/vote', value: true, randomize })),
  ];
  const body = await seal(
    reports.map((report) => ({ ...report, day: today })),
    keys,
  );
  expect((await fetch(`${reportsUrl}/v1/reports`, { method: 'POST', body })).status).toBe(202);
  await expect.poll(async () => (await node.analyzer.topics()).map(({ reports }) => reports)).toEqual([4, 3]);

  const [csv, json, votes, topics] = await Promise.all([
    ...[[topic, '--csv'], ['app/vote', '--privacy', '--json'], ['app/vote']].map((args) =>
      cli(vendor, ['reports', ...args]),
    ),
    cli(place, ['reports']),
  ]);
  const cells = ['"""7"""', "'=1+1", '"a,""b""\\u001b"', '7'];
  expect(csv.stdout).toBe(`day,crowd,value,count\n${cells.map((cell) => `${today},'@linux,${cell},1\n`).join('')}`);
  expect(JSON.parse(json.stdout)).toMatchObject([{ day: today, reports: 3, epsilon: 20, delta: 1e-6 }]);
  expect(votes.stdout).toMatch(
    /value +count +margin +observed\n.* false +0 +1 +0\n.* true +3 +1 +3\n\n.*epsilon 20.00000/,
  );
  expect(topics.stdout).toMatch(/^shuffles .*\napp\/theme .*\napp\/vote /);
});

test('a setting that is taken out of the file returns to its default, and a bad one is refused before anything opens', async () => {
  const waybill = await new SqlitePlace().open({ thread: false });
  const apply = async (text) => (await readConfig({ config: configFile(text) })).configureTopics(waybill);
  await apply(
    `{ analyzer: { other: }, shuffler: { a: { public: true, threshold: 5, to: { url: 'http://127.0.0.1:9' } } } }`,
  );
  await apply(`shuffler: { a: { to: { url: 'http://127.0.0.1:9' } } }`);
  expect(await waybill.shuffler.topics()).toMatchObject([{ name: 'a', public: false, threshold: 500 }]);
  expect(await waybill.analyzer.topics()).toMatchObject([{ name: 'other' }]);

  for (const text of [
    'shuffler: { a: { treshold: 5 } }',
    'shuffler: [a]',
    'analyzer: { a: { delta: 2 } }',
    'reports: { listen: 0.0.0.0:1 }',
  ]) {
    await expect(readConfig({ config: configFile(text) })).rejects.toEqual(failure('INVALID_ARGUMENT'));
  }
});

test('no text in a CSV line can start a formula', () => {
  const fields = [day, -3, '-3', '+x', ' =x', '\t=x', 'a;=b', 'a\r\n=b', '＝x', '"=x"'];
  expect(csvLine(fields)).toBe(`${day},-3,'-3,'+x,' =x,\\u0009=x,"a;'=b",a\\u000d\\u000a=b,'＝x,"'""=x"""`);
});
