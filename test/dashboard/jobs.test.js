import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { button, card, confirm, goTo, link, rowsOf, textOf, useBrowser } from '../support/dashboard.js';
import { aborted, countsOf, jobsOf, range, untilState } from '../support/helpers.js';
import { monitored, workOff } from '../support/monitor.js';
import { has } from '../support/targets.js';

async function bury(queue, payloads) {
  const ids = await queue.addMany(payloads.map((data) => ({ data, attempts: 1 })));
  await workOff(queue, ({ data }) => Promise.reject(new RangeError(`no room for ${data}`)));
  return ids;
}

describe.skipIf(!has.chromium)('in Chromium', () => {
  const visit = useBrowser();

  test('the overview leads with what needs attention, and is clear again once that is mended', async () => {
    const { place, node, clock } = await monitored();
    await bury(node.queue('hooks'), ['one']);
    await node.queue('invoices').add(1);
    await node.queue('held').add(1);
    await node.queue('held').pause();
    node.queue('slow').work(({ signal }) => aborted(signal));
    const sql = await place.connect();
    const marked = async () => (await sql("select backlog from history_marks where queue = 'slow'"))[0]?.backlog;
    for (const round of [1, 2, 3]) {
      const [first] = await node.queue('slow').addMany(jobsOf(range(40)));
      if (round === 1) await untilState(node.queue('slow'), first, 'running');
      await clock.advance('150s');
      await expect.poll(marked).toBe(40 * round - 1);
    }

    const page = await visit(await place.server.signInLink());
    const concerns = page.getByRole('list', { name: 'Needs attention' });
    await textOf(concerns).toMatch(
      /invoices has no worker 1 job is waiting, the oldest for 7.5 min.*1 dead job in hooks .*RangeError: no room for one .*backlog of slow is growing .* to 119 jobs.*held is paused/,
    );
    await textOf(card(page, 'Backlog')).toContain('Jobs 121');
    await textOf(card(page, 'Throughput')).toContain('Dead 1');

    await link(concerns, 'held is paused').click();
    await button(page, 'Resume').click();
    await button(page, 'Pause').waitFor();
    for (const name of ['held', 'slow', 'invoices']) await node.queue(name).cancel({ state: 'waiting' });
    await link(page, 'Overview').click();
    await node.queue('hooks').purge({ state: 'dead' });
    await textOf(page.locator('main')).not.toMatch(/no worker|dead job|growing|is paused/);
  });

  test('jobs are searched, paged, and retried, cancelled and purged in bulk after a confirmation', async () => {
    const { place, node } = await monitored();
    const queue = node.queue('scans/a b');
    const ids = await bury(queue, [...range(57), 'apple', 'pineapple', 'pear']);
    await queue.add('apple pie');
    const page = await visit(await place.server.signInLink());
    await goTo(page, 'queues');
    await link(page, 'scans/a b').click();

    await expect.poll(() => rowsOf(page).count()).toBe(50);
    await button(page, 'Next').click();
    await expect.poll(() => rowsOf(page).count()).toBe(10);
    await page.getByRole('searchbox').fill('APPLE');
    await textOf(rowsOf(page)).toMatch(/^\w+ dead "pineapple" .* dead "apple" .* waiting "apple pie"/);

    await page.getByLabel('Select all on this page').check();
    await button(page, 'Retry').click();
    await confirm(page, 'Retry', 'Retry 2 jobs in scans/a b?');
    await textOf(page.getByRole('status')).toBe('Retried 2 jobs.');
    expect(await countsOf(queue)).toEqual({ waiting: 3, dead: 58 });

    await goTo(page, 'queues/scans%2Fa%20b?state=waiting');
    await button(page, 'Cancel all').click();
    await confirm(page, 'Cancel', 'Cancel 3 waiting jobs');
    await textOf(page.locator('main')).toContain('No waiting jobs');
    await link(page, /^Dead/).click();
    await button(page, 'Purge all').click();
    await confirm(page, 'Go back', 'Purge 58 dead jobs');
    expect(await countsOf(queue)).toEqual({ cancelled: 3, dead: 58 });
    await button(page, 'Purge all').click();
    await confirm(page, 'Purge', 'Purge 58 dead jobs');
    await expect.poll(() => countsOf(queue)).toEqual({ cancelled: 3 });

    await goTo(page, `queues?q=${ids[57]}`);
    await link(page, 'Open the job').click();
    await button(page, 'Purge').click();
    await confirm(page, 'Purge', 'Purge 1 job');
    await textOf(page.locator('h1')).toBe('scans/a b');
    expect(await queue.get(ids[57])).toBeUndefined();
  });

  test('a job shows its payload, attempts, logs, progress, files, inputs and dependants', async () => {
    const { place, node } = await monitored();
    const queue = node.queue('reports');
    const input = await node.queue('parts').add('a part');
    await workOff(node.queue('parts'));
    const files = { 'scan 1.tif': Buffer.from('pixels') };
    const id = await queue.add({ month: 12 }, { after: [input], files, backoff: { delay: 0 } });
    await node.queue('emails').add('tell them', { after: [id] });
    queue.work(async function render(job) {
      if (job.attempt === 1) throw new TypeError('no font', { cause: new Error('cache is cold') });
      job.log('halfway');
      await job.progress(0.5);
      await aborted(job.signal);
    });

    const page = await visit(await place.server.signInLink());
    await goTo(page, `queues/reports/${id}`);
    await textOf(page.locator('main')).toMatch(/running .*Progress 50%/);
    await textOf(card(page, 'Payload')).toContain('{ "month": 12 }');
    await textOf(card(page, 'Failed attempts')).toMatch(
      /Attempt 1 .*no font at render .*Caused by Error: cache is cold/,
    );
    await textOf(card(page, 'Logs')).toContain('halfway');
    await textOf(card(page, 'Inputs')).toContain('parts done "a part"');
    await textOf(card(page, 'Dependants')).toContain('emails blocked "tell them"');

    const [download] = await Promise.all([page.waitForEvent('download'), link(page, 'scan 1.tif').click()]);
    expect([download.suggestedFilename(), await readFile(await download.path(), 'utf8')]).toEqual([
      'scan 1.tif',
      'pixels',
    ]);
    await button(page, 'Cancel').click();
    await confirm(page, 'Cancel', 'Cancel 1 job');
    await untilState(queue, id, 'cancelled');
  });

  test('a huge payload is cut short and can be downloaded, and large numbers are not rounded', async () => {
    const { place } = await monitored();
    const body = `{"id":12345678901234567890,"text":"${'x'.repeat(1_000_000)}"}`;
    const { id } = (await place.http('POST', '/v1/queues/big/jobs', { body })).body;
    const page = await visit(await place.server.signInLink());
    await goTo(page, `queues/big/${id}`);
    await textOf(card(page, 'Payload')).toMatch(/"id": 12345678901234567890,.* This is only the start/);
    const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Download 977').click()]);
    expect((await readFile(await download.path(), 'utf8')) === body).toBe(true);
  });

  test('the keyboard alone finds a dead job and retries it, and reads a chart', async () => {
    const { place, node } = await monitored();
    const [id] = await bury(node.queue('hooks'), ['wanted', 'other']);
    const page = await visit(await place.server.signInLink());
    async function tabTo(target) {
      await target.waitFor();
      for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
        expect(presses).toBeLessThan(40);
        await page.keyboard.press('Tab');
      }
    }
    const press = (target) => tabTo(target).then(() => page.keyboard.press('Enter'));

    await press(link(page, '2 dead jobs in hooks'));
    await textOf(page.locator('h1')).toBe('hooks');
    await tabTo(page.getByRole('slider', { name: 'Throughput' }));
    await page.keyboard.press('ArrowLeft');
    await textOf(card(page, 'Throughput')).toContain('Dead 2');
    await page.keyboard.press('ArrowLeft');
    await textOf(card(page, 'Throughput')).toContain('Dead 0');

    await press(button(page, 'Purge all'));
    await page.getByRole('dialog').waitFor();
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await page.keyboard.press('/');
    await page.keyboard.insertText('wanted');
    await expect.poll(() => rowsOf(page).count()).toBe(1);
    await press(link(page, id.slice(-8)));
    await press(button(page, 'Retry'));
    await expect.poll(() => countsOf(node.queue('hooks'))).toEqual({ waiting: 1, dead: 1 });
  });
});
