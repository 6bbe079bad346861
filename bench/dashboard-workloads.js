import { PermanentError } from '../dist/index.js';
import { serve } from '../dist/server/index.js';
import { launchBrowser } from '../test/support/browser.js';
import { median } from './figures.js';

const shares = { done: 300_000, dead: 50_000, cancelled: 50_000, waiting: 300_000, delayed: 300_000 };

/** One queue of 1,000,000 jobs, beside 20 small ones. Gives the id of one job. */
async function fill(waybill) {
  const queue = waybill.queue('bench');
  let n = 0;
  async function add(state, options) {
    const job = () => ({ data: { n: n++, fate: state, text: 'x'.repeat(170) }, ...options });
    for (let added = 0; added < shares[state]; added += 5000) await queue.addMany(Array.from({ length: 5000 }, job));
  }

  await add('cancelled');
  await queue.cancel({ state: 'waiting' });
  await add('done');
  await add('dead');
  const handle = ({ data }) => (data.fate === 'dead' ? Promise.reject(new PermanentError('refused')) : undefined);
  const worker = queue.work(handle, { concurrency: 256 });
  await queue.drained();
  await worker.close();
  await add('waiting');
  await add('delayed', { delay: '1d' });

  for (let small = 0; small < 20; small++) {
    await waybill.queue(`small-${small}`).add(small, { delay: '2d' });
    await waybill.queue(`small-${small}`).schedule('nightly', { cron: '30 2 * * *' });
  }
  return queue.add('one more');
}

/** Runs in the page. From the change of address until `ready` is there, nothing is loading, and that has been laid out. */
async function timeVisit({ path, ready }) {
  const until = (holds) =>
    new Promise((resolve) => {
      const watcher = new MutationObserver(() => holds() && resolve(watcher.disconnect()));
      watcher.observe(document.body, { childList: true, subtree: true, characterData: true });
    });
  location.hash = '#/nowhere';
  await until(() => document.querySelector('h1').textContent === 'Not found');

  const startedAt = performance.now();
  location.hash = `#/${path}`;
  await until(() => document.querySelector(ready) && !document.querySelector('.loading'));
  document.body.getBoundingClientRect();
  return performance.now() - startedAt;
}

/** How long the dashboard's pages take in Chromium, with the server and the database on the same machine. */
export async function dashboardPages({ waybill }) {
  const id = await fill(waybill);
  const server = await serve(waybill, { grpc: false, http: '127.0.0.1:0' });
  const browser = await launchBrowser();
  const page = await browser.newPage();
  await page.goto(await server.signInLink());
  await page.waitForSelector('.chart');

  async function time(path, ready, visits = 5) {
    const times = [];
    while (times.length < visits) times.push(await page.evaluate(timeVisit, { path, ready }));
    return median(times);
  }
  const lists = [];
  for (const state of Object.keys(shares)) lists.push(await time(`queues/bench?state=${state}`, '.results tr'));

  const pages = {
    overviewMs: await time('overview', '.concerns code'),
    jobListMs: Math.max(...lists),
    fewDelayedMs: await time('queues/small-0?state=delayed', '.results tr'),
    jobMs: await time(`queues/bench/${id}`, '.value'),
    schedulesMs: await time('schedules', 'tbody tr'),
    searchMs: await time('queues/bench?state=done&q=absent', '.results :is(.foot, .empty)'),
  };
  const wholeSearchSeconds = (await time('queues/bench?q=absent', '.results .empty', 1)) / 1000;

  await page.goto(`${server.httpUrl}/dashboard/#/overview`);
  await page.reload();
  const loaded = await page.waitForFunction(() => document.querySelector('.concerns code') && performance.now());
  const reloadMs = await loaded.jsonValue();
  await Promise.all([browser.close(), server.close()]);
  return { ...pages, slowestMs: Math.max(...Object.values(pages)), reloadMs, wholeSearchSeconds };
}
