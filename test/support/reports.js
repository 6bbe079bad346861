import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { open } from '../../dist/index.js';
import { seal } from '../../dist/report.js';
import { serve } from '../../dist/server/index.js';
import { ManualClock } from './clock.js';
import { envelopeOf, fakeReport } from './envelopes.js';
import { range } from './helpers.js';
import { anyPorts, SqlitePlace } from './targets.js';

/** The day that a ManualClock starts on. */
export const day = '2030-01-01';
export const topic = 'app/theme';

/** A served node in memory, which is all that the far end of a test needs. */
export async function startNode(settings, options) {
  const node = await open(':memory:', { thread: false, ...options });
  const server = await serve(node, { ...anyPorts, ...settings });
  onTestFinished(() => server.close().then(() => node.close()));
  return { node, server, to: { url: server.grpcUrl, token: server.token } };
}

export async function startAnalyzer(config, settings) {
  const { node, ...rest } = await startNode(settings);
  await node.analyzer.configure(topic, config);
  return { analyzer: node.analyzer, node, ...rest };
}

/** An HTTP destination. `answer` may give a status for each request, or hold it up. */
export async function startEndpoint(answer = () => 200) {
  const endpoint = { requests: [], taken: [], connections: 0 };
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const seen = { headers: request.headers, body, batch: JSON.parse(body) };
    endpoint.requests.push(seen);
    const status = (await answer(seen.batch, endpoint)) ?? 200;
    if (status === 200) endpoint.taken.push(seen.batch);
    response.writeHead(status).end();
  });
  server.keepAliveTimeout = 0;
  server.on('connection', (socket) => {
    endpoint.connections++;
    socket.on('close', () => endpoint.connections--);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  endpoint.to = { url: `http://127.0.0.1:${server.address().port}/releases` };
  endpoint.reports = () => endpoint.taken.flatMap(({ reports }) => reports);
  return endpoint;
}

/** A shuffler of one topic on `place`, under a clock that the test moves. It releases each hour. */
export async function startShuffler(place, config, analyzer = undefined, clock = new ManualClock()) {
  const waybill = await place.open({ clock, lease: '1d' });
  const { shuffler } = waybill;
  await shuffler.configure(topic, { threshold: 3, every: '1h', ...config });
  const keys = {
    shuffler: await shuffler.publicKey(),
    analyzer: await (analyzer?.publicKey() ?? `analyzer1_${randomBytes(32).toString('base64url')}`),
  };
  const status = async (name = topic) => (await shuffler.topics()).find((each) => each.name === name);

  return {
    ...{ waybill, shuffler, clock, keys, status },
    seal: (reports) =>
      seal(
        [reports].flat().map((report) => ({ topic, day, value: 'dark', ...report })),
        keys,
      ),

    /** Submits reports that no analyzer could open, and gives them as an endpoint would see them. */
    async fill(count, label = {}) {
      const reports = range(count).map(() => fakeReport({ topic, crowd: '', day, ...label }));
      await shuffler.submit(await envelopeOf(reports, keys.shuffler));
      return reports.map(({ body }) => body.toString('base64'));
    },

    /** Moves on to the next tick, and waits until `released` reports have left in all, and no release is open. */
    async release(released, by = '1h') {
      await clock.advance(by);
      await clock.tickUntil(async () => (await status()).released >= released && (await status()).releasing === 0);
      expect((await status()).released).toBe(released);
    },
  };
}

/** A connection that goes round Waybill, to the tables where reports wait. */
export async function connectToHold(place) {
  if (!place.file) return place.connect();
  const file = join(place.url, 'shuffler.db');
  await expect.poll(() => existsSync(file)).toBe(true);
  return Object.assign(new SqlitePlace(place.url), { file }).connect();
}

/** Runs each statement of the shuffler, analyzer and outbox. */
export async function useEveryReportFeature(place) {
  const { waybill, shuffler, keys, seal, fill, release, clock, status } = await startShuffler(place, {
    development: true,
  });
  const { analyzer } = waybill;
  const randomize = { values: ['dark', 'light'], epsilon: 1 };
  await analyzer.configure(topic, { randomize });
  keys.analyzer = await analyzer.rotateKey();
  await shuffler.submit(await seal([{ randomize }, {}, {}, { crowd: 'small' }]));
  await release(3);
  await Promise.all([analyzer.counts(topic), analyzer.privacy(topic), Array.fromAsync(analyzer.reports(topic))]);
  await analyzer.remove(topic);

  const outbox = waybill.outbox((await startNode()).server.httpUrl);
  await outbox.add(await seal({}));
  await fill(3);
  await clock.advance('40d');
  await clock.tickUntil(async () => (await status()).lastError && (await outbox.pending()) === 0);
  await shuffler.remove(topic);
  await waybill.close();
}
