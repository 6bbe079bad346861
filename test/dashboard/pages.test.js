import { describe, expect, test } from 'vitest';
import { MiB, noise } from '../support/content.js';
import { button, card, confirm, goTo, link, rowsOf, textOf, useBrowser } from '../support/dashboard.js';
import { range } from '../support/helpers.js';
import { monitored, workOff } from '../support/monitor.js';
import { has, ServedPlace } from '../support/targets.js';

/** It is a valid name and key, and too long for any screen. */
const markup = `<img src=x onerror=alert(1)><b class=injected>"'&amp;${'w'.repeat(150)}`;

/** Stores `text` wherever a user's text can go, and gives the pages that show it. */
async function storeEverywhere(node, text) {
  const queue = node.queue(text);
  const id = await queue.add(text, { key: text, attempts: 1, files: { [text]: noise(1, 9) } });
  await workOff(queue, async (job) => {
    job.log(text);
    await job.progress(text);
    throw Object.assign(new Error(text), { name: text, code: text });
  });
  await queue.schedule(text, { every: '1d' });
  await node.placement.pool(text).join({ id: text, url: text, group: text });
  await node.state.put(text, { [text]: text });
  await node.blobs.put(noise(2, 9), { name: text });
  const name = encodeURIComponent(text);
  return [
    '',
    'queues',
    `queues/${name}`,
    `queues/${name}/${id}`,
    'schedules',
    'workers',
    'state',
    `state/${name}`,
    'blobs',
  ];
}

/** Waits until the page at `path` has loaded. */
async function show(page, path) {
  await goTo(page, 'nowhere');
  await textOf(page.locator('h1')).toBe('Not found');
  await goTo(page, path);
  await textOf(page.locator('h1')).not.toBe('Not found');
  await expect.poll(() => page.locator('.loading').count()).toBe(0);
}

describe.skipIf(!has.chromium)('in Chromium', () => {
  const visit = useBrowser();

  test("stored text stays text on every page, and no page is wider than a phone's screen", async () => {
    const { place, node } = await monitored();
    const paths = await storeEverywhere(node, markup);
    const page = await visit(await place.server.signInLink(), { viewport: { width: 360, height: 700 } });
    for (const path of paths) {
      await show(page, path);
      await textOf(page.locator('main')).toContain(markup);
      expect(await page.locator('main img, .injected, [role=alert]').count(), path).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBe(360);
    }
  });

  test('a read-only token sees it all with nothing to press, and a narrow one sees only its own', async () => {
    const { place, node } = await monitored();
    const [, , ...paths] = await storeEverywhere(node, 'emails');
    const token = await place.tokenFor('viewer', { inspect: ['**'], read: ['**'] });
    const page = await visit(await place.server.signInLink({ token }));
    await textOf(page.getByRole('banner')).toContain('viewer read-only');
    for (const path of paths) {
      await show(page, path);
      const controls = page.locator('main :is(button, [type=checkbox])').filter({ hasNotText: 'Download' });
      expect([await controls.count(), await page.getByRole('alert').count()], path).toEqual([0, 0]);
    }

    await page.goto(await place.server.signInLink({ token: await place.tokenFor('shop', { manage: ['shop/*'] }) }));
    await textOf(page.getByRole('banner')).toMatch(/Overview Queues Schedules Workers shop/);
    await textOf(page.locator('main')).toContain('No queues yet');
    await goTo(page, 'queues/emails');
    await textOf(page.locator('main')).toContain('Your token may not see this queue');
  });

  test("a link that is down shows to a read-only viewer too, and its refusal isn't blamed on the reader", async () => {
    const { place, node, clock } = await monitored();
    const hub = await ServedPlace.start(undefined, {}, { thread: false });
    await node.queue('scans').add(1);
    const refused = await node.link(hub.url, { token: `wb_${'x'.repeat(43)}`, forward: ['scans'] });
    await refused.synced().catch(() => refused.close());
    await clock.advance('20s');

    const page = await visit(await place.server.signInLink());
    const concerns = page.getByRole('list', { name: 'Needs attention' });
    await textOf(concerns).toMatch(/^The link to .* is down .*refuses this link's token[^:]* from that node\.$/);
    await page.goto(await place.server.signInLink({ token: await place.tokenFor('viewer', { inspect: ['**'] }) }));
    await textOf(concerns).toMatch(/^The link that carries scans is down 1 job is waiting/);
    await textOf(rowsOf(page)).toContain('scans link down');
  });

  test('schedules, workers, state and blobs can be browsed', async () => {
    const { place, node } = await monitored();
    await node.queue('emails').schedule('nightly', { cron: '30 2 * * *' });
    node.queue('emails').work(() => {});
    await node.placement.join({ id: 'w1' });
    await node.placement.assign('doc-1');
    await node.state.putMany(range(60).map((n) => ({ key: `site/${n + 10}/status`, value: { n } })));
    for (const ending of [1, 2]) await node.blobs.put(Buffer.concat([noise(0, 4 * MiB), noise(ending, 9)]));
    const page = await visit(await place.server.signInLink(), { timezoneId: 'UTC', locale: 'en-US' });

    await link(page, 'Schedules').click();
    await textOf(rowsOf(page)).toContain('nightly emails 30 2 * * * UTC in 2.5 h Jan 1, 02:30 · Jan 2, 02:30');
    await button(page, 'Remove').click();
    await confirm(page, 'Remove', 'Remove the schedule nightly?');
    await textOf(page.locator('main')).toContain('No schedules');

    await link(page, 'Workers').click();
    await textOf(card(page, 'Working on queues')).toContain(`:${process.pid} emails`);
    await button(page, '1 key').click();
    await textOf(card(page, 'Keys of w1')).toContain('doc-1');

    await link(page, 'Blobs').click();
    await textOf(page.locator('main')).toMatch(/Blobs 2 8 MiB in all Dedupe ratio (1\.9|2\.0)×/);

    await link(page, 'State').click();
    await button(page, 'Next').click();
    await textOf(rowsOf(page)).toMatch(/^site\/60\/status/);
    await page.getByRole('searchbox').fill('site/2');
    await textOf(rowsOf(page)).toMatch(/^site\/20\/status.*site\/29\/status \{"n":19\}[^/]*$/);
    await link(page, 'site/27/status').click();
    await textOf(card(page, 'Value')).toContain('"n": 17');
    await button(page, 'Delete').click();
    await confirm(page, 'Delete', 'Delete site/27/status?');
    await textOf(page.locator('main')).toContain('No key matches');
    expect(await node.state.get('site/27/status')).toBeUndefined();
  });

  test('each page of a new node says how to fill it, in light and in dark', async () => {
    const { place } = await monitored();
    const page = await visit(await place.server.signInLink(), { colorScheme: 'dark' });
    await goTo(page, '');
    for (const section of await page.getByRole('navigation', { name: 'Sections' }).getByRole('link').all()) {
      await show(page, (await section.getAttribute('href')).slice(2));
      await textOf(page.locator('.empty code')).toMatch(/waybill|await/);
    }

    const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
    expect(await isDark()).toBe(true);
    await button(page, 'Theme: system').click();
    await page.reload();
    await button(page, 'Theme: light').waitFor();
    expect(await isDark()).toBe(false);
  });

  test('a used link, a wrong token, a lost server and a revoked token are each explained', async () => {
    const place = await ServedPlace.start(undefined, {}, { thread: false });
    const token = await place.tokenFor('viewer', { inspect: ['**'] });
    await place.node.queue('emails').add(1);
    const page = await visit(`${place.server.httpUrl}/dashboard/#/sign-in/wbp_used`);
    const alert = page.getByRole('alert');
    const signIn = (secret) =>
      page
        .getByLabel('Token')
        .fill(secret)
        .then(() => button(page, 'Sign in').click());
    await textOf(alert).toContain('This sign-in link has been used');
    await signIn('wb_wrong');
    await textOf(alert).toContain('not a valid token');
    await signIn(token);
    await link(page, 'emails').waitFor();

    place.settings.http = new URL(place.server.httpUrl).host;
    await place.server.close();
    await textOf(alert).toMatch(/The server doesn't answer.*may be out of date/);
    await link(page, 'emails').waitFor();
    await place.restart({ thread: false });
    await alert.first().waitFor({ state: 'detached' });

    await place.node.tokens.revoke('viewer');
    await textOf(alert).toContain('Your session has ended');
  });
});
