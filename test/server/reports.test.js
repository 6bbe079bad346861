import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { open } from '../../dist/index.js';
import { serve } from '../../dist/server/index.js';
import { networkOf } from '../../dist/server/reports/shares.js';
import { certificate } from '../support/certificate.js';
import { rawClient } from '../support/grpc.js';
import { failure, range } from '../support/helpers.js';
import { startAnalyzer, startEndpoint, startShuffler, topic } from '../support/reports.js';
import { anyPorts, has, SqlitePlace } from '../support/targets.js';

const submitPath = '/waybill.v1.Shuffler/Submit';
const asField = (bytes) => Buffer.concat([Buffer.of(10, bytes.length | 0x80, bytes.length >> 7), bytes]);

async function startServed(config, settings, place = new SqlitePlace()) {
  const endpoint = await startEndpoint();
  const hub = await startShuffler(place, { to: endpoint.to, ...config });
  const server = await serve(hub.waybill, { ...anyPorts, ...settings });
  onTestFinished(server.close);
  const post = (body, headers, url = server.httpUrl) => fetch(`${url}/v1/reports`, { method: 'POST', body, headers });
  const bearer = async (name, allow) => `Bearer ${(await hub.waybill.tokens.create({ name, allow })).token}`;
  return { ...hub, endpoint, server, post, bearer };
}

test('only a public topic takes reports without a token, by HTTP or gRPC', async () => {
  const { shuffler, seal, post, server, bearer, endpoint, release } = await startServed({ threshold: 1 });
  const grpc = rawClient(server.grpcUrl);
  const both = async (report) => [
    (await post(await seal(report))).status,
    (await grpc.call(submitPath, asField(await seal(report)))).code ?? 0,
  ];
  expect(await both({})).toEqual([401, 16]);
  await shuffler.configure('open', { to: endpoint.to, public: true });
  expect(await both({ topic: 'open' })).toEqual([202, 0]);
  expect(await both([{ topic: 'open' }, {}])).toEqual([401, 16]);
  expect(await both({ topic: 'unknown' })).toEqual([404, 5]);
  const envelope = asField(await seal({ topic: 'open' }));
  expect((await grpc.call(submitPath, Buffer.concat([envelope, envelope]))).code).toBe(3);

  const tokens = [
    await bearer('app', { report: ['app/*'] }),
    await bearer('other', { report: ['other'] }),
    'Bearer no',
  ];
  const replies = await Promise.all(tokens.map(async (authorization) => post(await seal({}), { authorization })));
  expect(replies.map(({ status }) => status)).toEqual([202, 403, 401]);
  await release(1);
  await shuffler.configure('open', { public: null });
  expect(await both({ topic: 'open' })).toEqual([401, 16]);
});

test('a replay gets the same reply, and any content type will do, but no plaintext', async () => {
  const { seal, post, release } = await startServed({ public: true, threshold: 1 });
  const envelope = await seal({});
  const describe = async (reply) => [
    reply.status,
    [...reply.headers].filter(([name]) => name !== 'date'),
    await reply.text(),
  ];
  const first = await describe(await post(envelope));
  await release(1);
  for (const type of ['text/plain;charset=UTF-8', 'application/json', 'application/octet-stream']) {
    expect(await describe(await post(envelope, { 'content-type': type }))).toEqual(first);
  }
  for (const body of [undefined, JSON.stringify({ topic, value: 'dark' })]) {
    expect(await (await post(body)).json()).toEqual({
      code: 'INVALID_ARGUMENT',
      message: expect.stringMatching(/seal/),
    });
  }
});

test('only the pages that a topic lists may send', async () => {
  const { seal, post, server, status } = await startServed({
    public: true,
    threshold: 1,
    origins: ['https://app.example'],
  });
  const ask = async (origin) => {
    const preflight = await fetch(`${server.httpUrl}/v1/reports`, { method: 'OPTIONS', headers: { origin } });
    const replies = [preflight, await post(await seal({}), { origin })];
    return replies.flatMap(({ status, headers }) => [status, headers.get('access-control-allow-origin')]);
  };
  expect(await ask('https://app.example')).toEqual([204, 'https://app.example', 202, 'https://app.example']);
  expect(await ask('https://app.example.org')).toEqual([204, null, 403, null]);
  expect((await status()).waiting).toBe(1);
});

test('ports of its own serve nothing else, and hold strangers to a size and a rate', async () => {
  const reports = { listen: '127.0.0.1:0', grpc: '127.0.0.1:0', maxBytes: 1024, rateLimit: { max: 4, per: '1h' } };
  const { seal, post, server, bearer } = await startServed({ public: true }, { reports });
  const grpc = rawClient(server.reportsGrpcUrl);
  const [small, large] = [await seal({}), await seal(range(5).map(() => ({})))];
  const statusOf = async (body, headers) => (await post(body, headers, server.reportsUrl)).status;
  const codeOf = async (body) => (await grpc.call(submitPath, asField(body))).code ?? 0;
  const chunked = { method: 'POST', body: new Blob([large]).stream(), duplex: 'half' };

  expect([await statusOf(large), (await fetch(`${server.reportsUrl}/v1/reports`, chunked)).status]).toEqual([413, 413]);
  expect([await codeOf(large), await codeOf(small), await statusOf(small)]).toEqual([8, 0, 202]);
  expect([await codeOf(small), await statusOf(small)]).toEqual([8, 429]);
  expect(await statusOf(small, { authorization: await bearer('app', { report: [topic] }) })).toBe(202);

  const headers = { authorization: `Bearer ${server.token}` };
  expect((await fetch(`${server.reportsUrl}/metrics`, { headers })).status).toBe(404);
  const admin = rawClient(server.reportsGrpcUrl, server.token);
  expect((await admin.call('/waybill.v1.Shuffler/ListTopics', Buffer.alloc(0))).code).toBe(12);
});

test("a stranger's large envelopes use up its rate sooner", async () => {
  const reports = { rateLimit: { max: 4, per: '1h' } };
  const { seal, post, server } = await startServed({ public: true }, { reports });
  const large = await seal(range(5).map(() => ({})));
  expect([(await post(large, { 'content-type': 'junk' })).status, (await post(large)).status]).toEqual([202, 429]);
  expect((await rawClient(server.grpcUrl).call(submitPath, asField(large))).code).toBe(8);
});

// Elsewhere loopback has only one address.
const onLinux = test.runIf(process.platform === 'linux');

/** Begins a request from another address than `post`'s, and leaves its body to be sent. */
async function beginElsewhere(server, bytes) {
  const headers = { 'content-length': bytes, expect: '100-continue' };
  const sent = request(`${server.httpUrl}/v1/reports`, { method: 'POST', headers, localAddress: '127.0.0.2' });
  onTestFinished(() => void sent.destroy());
  const status = new Promise((resolve) => sent.on('error', resolve).on('response', (got) => resolve(got.statusCode)));
  await once(sent, 'continue');
  return { sent, status };
}

async function postFromElsewhere(server, envelope) {
  const { sent, status } = await beginElsewhere(server, envelope.length);
  sent.end(envelope);
  return status;
}

onLinux('a stranger that never finishes its requests keeps nobody else out', async () => {
  const settings = { maxCalls: 3, reports: { rateLimit: { max: 2, per: 1 } } };
  const { seal, post, server } = await startServed({ public: true }, settings);
  const begin = () => beginElsewhere(server, 564).finally(() => sleep(10));
  const [first, , third] = [await begin(), await begin(), await begin()];
  expect([await third.status, (await post(await seal({}))).status]).toEqual([429, 202]);

  first.sent.end(await seal({}));
  expect(await first.status).toBe(202);
  expect(await postFromElsewhere(server, await seal({}))).toBe(202);
});

onLinux("a stranger's large requests leave memory for those of others", async () => {
  const { seal, post, server } = await startServed({ public: true });
  const large = await seal(range(100).map(() => ({})));
  // Together they are more than all strangers may hold.
  const unfinished = await Promise.all(range(270).map(() => beginElsewhere(server, 524_340)));
  expect(await Promise.race(unfinished.map(({ status }) => status))).toBe(429);
  expect([await postFromElsewhere(server, large), (await post(large)).status]).toEqual([429, 202]);
});

onLinux('a stranger that sends much can fill only half of a topic, by HTTP or gRPC', async () => {
  const { seal, fill, post, server, status } = await startServed({ public: true, capacity: 2000, threshold: 1 });
  await fill(997);
  const statuses = [];
  for (const _ of range(4)) statuses.push((await post(await seal({}))).status);
  expect(statuses).toEqual([202, 202, 202, 507]);
  expect((await rawClient(server.grpcUrl).call(submitPath, asField(await seal({})))).details).toMatch(/no room/);

  expect(await postFromElsewhere(server, await seal({}))).toBe(202);
  await fill(999);
  expect([await postFromElsewhere(server, await seal({})), (await status()).waiting]).toEqual([507, 2000]);
});

test('the addresses of one IPv6 network are one sender', () => {
  const addresses = ['2001:db8::1', '[2001:db8:0:0:a:b:c:d]', '2001:db8:0:1::', '::ffff:192.0.2.1', '192.0.2.1'];
  expect(addresses.map(networkOf)).toEqual(['2001:db8:0:0', '2001:db8:0:0', '2001:db8:0:1', '192.0.2.1', '192.0.2.1']);
});

test('no file, log, metric or release tells of a sender, of when it sent, or of a small bucket', async () => {
  const [place, logged] = [new SqlitePlace(), []];
  const logger = pino({ level: 'trace' }, { write: (line) => logged.push(line) });
  const { seal, post, server, clock, release, endpoint } = await startServed(
    { public: true, origins: ['*'] },
    { logger },
    place,
  );
  const metrics = async () => {
    const reply = await fetch(`${server.httpUrl}/metrics`, { headers: { authorization: `Bearer ${server.token}` } });
    return (await reply.text()).match(/^waybill_reports.*/gm);
  };
  const names = ['user-agent', 'x-forwarded-for', 'cookie', 'traceparent', 'origin'];
  const headers = Object.fromEntries(names.map((name) => [name, 'telltale']));

  const before = await metrics();
  expect(before).toContain(`waybill_reports_waiting{topic="${topic}"} 0`);
  await clock.advance(123_457);
  const arrivedAt = Buffer.from(clock.now().toString(16).padStart(12, '0'), 'hex');
  await post(await seal([{}, {}]), headers);
  await post('refused', headers);
  expect(await metrics()).toEqual(before);
  await post(await seal({}), headers);

  const files = readdirSync(place.url).filter((name) => /\.db/.test(name));
  const stored = Buffer.concat(files.map((name) => readFileSync(join(place.url, name))));
  expect([files.includes('shuffler.db'), stored.includes('telltale'), stored.includes(arrivedAt)]).toEqual([
    true,
    false,
    false,
  ]);
  await release(3);
  expect(JSON.stringify(endpoint.requests)).not.toMatch(/telltale/);
  expect(logged).toEqual([]);
  expect(await metrics()).toContain(`waybill_reports_released_total{topic="${topic}"} 3`);
});

test("a shuffler's token can deliver, and an analyst's can read, each for its own topics", async () => {
  const { node, server } = await startAnalyzer();
  await node.analyzer.configure('secret');
  const connect = async (name, allow) => {
    const client = await open(server.grpcUrl, {
      token: (await node.tokens.create({ name, allow })).token,
      thread: false,
    });
    onTestFinished(() => client.close());
    return client.analyzer;
  };
  const [shuffler, analyst] = [
    await connect('shuffler', { release: ['**'] }),
    await connect('analyst', { analyze: ['app/*'] }),
  ];
  expect([await analyst.topics(), await analyst.counts(topic)]).toEqual([
    [{ name: topic, reports: 0, setAside: 0 }],
    [],
  ]);
  for (const call of [() => analyst.counts('secret'), () => analyst.configure(topic), () => shuffler.counts(topic)]) {
    await expect(call()).rejects.toEqual(failure('PERMISSION_DENIED'));
  }
});

test.skipIf(!has.openssl)('a destination under TLS gets nothing until its authority is given', async () => {
  const tls = certificate();
  const { analyzer, to, server } = await startAnalyzer({}, { tls });
  const { shuffler, seal, clock, status, release } = await startShuffler(new SqlitePlace(), { to }, analyzer);
  // The JSON gateway takes a batch just as an HTTP endpoint is sent it.
  const urls = [to.url, `${server.httpUrl}/waybill.v1.Releases/Deliver`];
  for (const [n, url] of urls.entries()) {
    await shuffler.configure(topic, { to: { ...to, url } });
    await shuffler.submit(await seal([{}, {}, {}]));
    await clock.advance('1h');
    await clock.tickUntil(async () => /certificate/.test((await status()).lastError));
    await shuffler.configure(topic, { to: { ...to, url, tls: { ca: tls.cert } } });
    await release(3 * (n + 1));
  }
  expect(await analyzer.counts(topic)).toMatchObject([{ count: 6 }]);
});
