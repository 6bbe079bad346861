import { once } from 'node:events';
import express from 'express';
import Fastify from 'fastify';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dashboard } from '../../dist/server/index.js';
import { button, goTo, textOf, useBrowser } from '../support/dashboard.js';
import { has, SqlitePlace } from '../support/targets.js';

async function listen(app) {
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Each has a JSON route of its own, and the dashboard under /ops/jobs. */
const hosts = {
  Express: ({ handler }) =>
    listen(
      express()
        .use(express.json(), express.urlencoded())
        .use('/ops/jobs', handler)
        .post('/echo', ({ body }, response) => response.json(body)),
    ),

  Fastify({ plugin }) {
    const app = Fastify({ forceCloseConnections: true }).register(plugin, { prefix: '/ops/jobs' });
    onTestFinished(() => app.close());
    return app.post('/echo', async ({ body }) => body).listen({ host: '127.0.0.1', port: 0 });
  },
};

async function emptyDashboard() {
  const waybill = await new SqlitePlace().open({ thread: false });
  const board = await dashboard(waybill);
  onTestFinished(board.close);
  return { waybill, board };
}

describe.skipIf(!has.chromium)('in Chromium', () => {
  const visit = useBrowser();

  test.each(Object.keys(hosts))('it works under a path of an app on %s, and leaves the rest alone', async (host) => {
    const { waybill, board } = await emptyDashboard();
    const url = await hosts[host](board);
    const page = await visit(await board.signInLink(`${url}/ops/jobs`));
    await goTo(page, 'queues/emails');
    await button(page, 'Pause').click();
    await expect.poll(() => waybill.queues()).toMatchObject([{ name: 'emails', paused: true }]);
    expect(await page.context().cookies()).toMatchObject([{ path: '/ops/jobs', httpOnly: true, sameSite: 'Strict' }]);

    await page.goto(`${url}/ops/jobs`);
    await textOf(page.locator('h1')).toBe('Overview');
    const echo = await fetch(`${url}/echo`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: '[1]',
    });
    expect([await echo.json(), echo.headers.get('content-security-policy')]).toEqual([[1], null]);
  });

  test("a page on another port can't use the cookie", async () => {
    const { waybill, board } = await emptyDashboard();
    await waybill.queue('jobs').add(1);
    const allowAll = (request, response, next) => {
      response.set({
        'access-control-allow-origin': request.headers.origin,
        'access-control-allow-credentials': 'true',
        'access-control-allow-headers': 'content-type',
      });
      request.method === 'OPTIONS' ? response.end() : next();
    };
    const url = await listen(express().use(allowAll, board.handler));
    const page = await visit(await board.signInLink(url));
    await goTo(page, '');

    const neighbour = await page.context().newPage();
    await neighbour.goto(await listen(express().get('/', (_, response) => response.send('Hello'))));
    const status = await neighbour.evaluate(async (url) => {
      const headers = { 'content-type': 'application/vnd.waybill+json' };
      const body = '{"queue":"jobs","state":"waiting"}';
      return (await fetch(url, { method: 'POST', credentials: 'include', headers, body })).status;
    }, `${url}/api/waybill.v1.Queues/Purge`);
    expect([status, (await waybill.queue('jobs').counts()).waiting]).toEqual([403, 1]);
  });
});

test('a parser that takes every body is named as the trouble', async () => {
  const { board } = await emptyDashboard();
  const url = await listen(express().use(express.raw({ type: '*/*' }), board.handler));
  const headers = { 'content-type': 'application/vnd.waybill+json' };
  const response = await fetch(`${url}/whoami`, { method: 'POST', headers, body: '{}' });
  expect((await response.json()).message).toMatch(/Mount the dashboard before it/);
});
