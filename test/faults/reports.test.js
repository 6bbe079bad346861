import { expect, test } from 'vitest';
import { seal } from '../../dist/report.js';
import { ManualClock } from '../support/clock.js';
import { range } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { topic } from '../support/reports.js';
import { onEachDatabase } from '../support/targets.js';

/** Plays both roles, with a clock that is `aheadMs` fast, and kills itself right after so many `commits` of reports. */
async function dieAfterCommits({ waybill, require, sleep, args: { url, options, aheadMs, commits, envelope } }) {
  await waybill.close();
  const { Database } = require('./dist/db/database.js');
  const { systemClock } = require('./dist/support/clock.js');
  const { writeMerged } = Database.prototype;
  let left = commits;
  Database.prototype.writeMerged = async function (rule, input) {
    let touchesReports = false;
    const watched = (tx, inputs) => {
      const { all } = tx;
      tx.all = (statement, values) => {
        touchesReports ||= /shuffler_|analyzer_/.test(statement.compile(this.dialect).sql);
        return all.call(tx, statement, values);
      };
      return rule(tx, inputs);
    };
    const result = await writeMerged.call(this, watched, input);
    if (touchesReports && --left === 0) process.kill(process.pid, 'SIGKILL');
    return result;
  };
  const clock = { ...systemClock, now: () => Date.now() + aheadMs };
  const { shuffler } = await require('waybill').open(url, { ...options, clock });
  if (envelope) await shuffler.submit(Buffer.from(envelope, 'base64'));
  while ((await shuffler.topics())[0].released < 6) await sleep(100);
  process.exit();
}

onEachDatabase((createPlace) => {
  test('a kill at each step, from intake to the last batch, loses no report and counts none twice', async () => {
    const place = createPlace();
    const setUp = await place.open({ thread: false });
    await setUp.shuffler.configure(topic, { development: true, threshold: 6, batchSize: 2, every: '1h' });
    await setUp.analyzer.configure(topic);
    await setUp.shuffler.topics();
    const keys = { shuffler: await setUp.shuffler.publicKey(), analyzer: await setUp.analyzer.publicKey() };
    const reports = [...range(6).map((value) => ({ topic, value })), { topic, crowd: 'alone', value: 'me' }];
    const envelope = Buffer.from(await seal(reports, keys)).toString('base64');
    await setUp.close();

    // They end after the intake, the freeze, the count of the first batch, its deletion, and the count of the last.
    const lives = [{ commits: 1, envelope }, ...[1, 1, 2, 3].map((commits) => ({ commits }))];
    const memory = { url: ':memory:', options: { thread: false } };
    for (const [n, life] of lives.entries()) {
      const args = { url: place.url, options: place.options, aheadMs: n && 3_600_000 + n * 60_000, ...life };
      expect(await startActor(memory, dieAfterCommits, { args }).exited).toMatchObject({
        signal: 'SIGKILL',
        stderr: '',
      });
    }

    const clock = new ManualClock(Date.now() + 5_400_000);
    const { shuffler, analyzer } = await place.open({ clock });
    await shuffler.submit(Buffer.from(envelope, 'base64'));
    await clock.tickUntil(async () => (await shuffler.topics())[0].released === 6);
    expect((await Array.fromAsync(analyzer.reports(topic))).map(({ value }) => value).sort()).toEqual(range(6));
    expect((await analyzer.counts(topic)).map(({ count }) => count)).toEqual(Array(6).fill(1));
    expect(await shuffler.topics()).toMatchObject([{ waiting: 0, releasing: 0, abandoned: 0 }]);
  });
});
