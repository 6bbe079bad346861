import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { MiB, noise } from '../support/content.js';
import { card, goTo, link, rowsOf, textOf, useBrowser } from '../support/dashboard.js';
import { untilState } from '../support/helpers.js';
import { monitored } from '../support/monitor.js';
import { startNode, startShuffler, topic } from '../support/reports.js';
import { has, ServedPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

describe.skipIf(!has.chromium)('in Chromium', () => {
  const visit = useBrowser();

  test('a link shows the bytes that it saved, and once it is down, a warning and its lag', async () => {
    const { place, node, clock } = await monitored();
    const hub = await ServedPlace.start(undefined, {}, { clock });
    await hub.node.blobs.put(noise(1, 2 * MiB));
    await node.link(hub.url, { token: hub.server.token, forward: ['scans'] });
    const scans = node.queue('scans');
    const id = await scans.add('first', { files: { scan: noise(1, 2 * MiB) } });
    await untilState(hub.node.queue('scans'), id, 'waiting');

    const page = await visit(await place.server.signInLink());
    await goTo(page, 'queues/scans');
    await textOf(rowsOf(page)).toContain('"first"');
    await textOf(page.locator('.tabs [aria-current=true]')).toBe('Forwarded 1');
    await link(page, 'Links').click();
    await textOf(card(page, hub.url)).toMatch(/connected Lag none .*Saved by dedupe 2 MiB .*Sends scans/);

    await hub.server.close();
    await expect.poll(async () => (await node.links.list())[0].connected).toBe(false);
    await scans.add('second');
    await clock.advance('2m');
    await textOf(card(page, hub.url)).toMatch(/down .*Lag 2 min Jobs pending 1/);
    await link(page, 'Overview').click();
    await textOf(page.locator('.concerns')).toContain(`The link to ${hub.url} is down`);
    await textOf(rowsOf(page)).toContain('scans link down 1');
  });

  test("an analyzer's counts are charted by day, and ranked by value and crowd, as text", async () => {
    const { node, server, to } = await startNode({}, { clock: new ManualClock() });
    const { analyzer } = node;
    for (const name of [topic, 'app/unused']) await analyzer.configure(name);
    const { shuffler, seal, release } = await startShuffler(new SqlitePlace(), { to }, analyzer);
    const reports = (crowd, values) => values.map((value) => ({ crowd, value }));
    const values = ['dark', 'dark', 'dark', '<b>light</b>', { font: 1 }];
    await shuffler.submit(await seal([...reports('linux', values), ...reports('bsd', ['dark', 2, 3, 4, 5])]));
    await release(10);

    const page = await visit(await server.signInLink());
    await goTo(page, 'reports');
    await textOf(card(page, 'By day')).toMatch(/dark 4 .*All others 2/);
    await textOf(card(page, 'By value')).toMatch(/dark 40% 4 .*<b>light<\/b> 10% 1/);
    await textOf(card(page, 'By crowd')).toContain('linux 50% 5');
    await link(page, 'app/unused').click();
    await textOf(page.locator('main')).toContain('No reports in the last 30 days');
  });

  test.skipIf(!has.mount)('a disk that is filling is warned of', async () => {
    const folder = temporaryFolder();
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=50m', 'tmpfs', folder]);
    onTestFinished(() => execFileSync('umount', ['--lazy', folder]));
    const { place } = await monitored(new SqlitePlace(join(folder, 'data')));
    writeFileSync(join(folder, 'ballast'), Buffer.alloc(44 * MiB));

    const page = await visit(await place.server.signInLink());
    await textOf(page.locator('.concerns')).toMatch(/^The data disk is (8[89]|9\d)% full [\d.]+ MiB is free/);
  });
});
