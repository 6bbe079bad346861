import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { open } from '../../dist/index.js';
import { field, rawClient } from '../support/grpc.js';
import { countsOf, jobsOf, range } from '../support/helpers.js';
import { startServer } from '../support/processes.js';
import { ServedPlace, SqlitePlace } from '../support/targets.js';

const add = '/waybill.v1.Queues/Add';

function socketTo(httpUrl) {
  const socket = connect(new URL(httpUrl).port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => socket.destroy());
  return socket;
}

test('bad HTTP requests get the right status, and store nothing', async () => {
  const place = await ServedPlace.start();
  const jobs = '/v1/queues/jobs/jobs';
  const job = (fields) => ({ json: { queue: 'jobs', jobs: [{ id: randomUUID(), json: '1', ...fields }] } });
  const requests = [
    [jobs, { body: '{"a":' }, 400, /not valid JSON/],
    [jobs, { body: '' }, 400, /empty/],
    [jobs, { body: '['.repeat(8_000_000) }, 400, /nested/],
    [jobs, { body: Buffer.from('"é"', 'latin1') }, 400, /not UTF-8/],
    [`${jobs}?dealy=1h`, { json: 1 }, 400, /Unknown parameter 'dealy'/],
    [`${jobs}?delay=soon`, { json: 1 }, 400, /duration/],
    ['/v1/queues/a%00b/jobs', { json: 1 }, 400, /queue name/],
    ['/v1/queues/%zz/jobs', { json: 1 }, 400, /./],
    ['/v1/queues/a/b/jobs', { json: 1 }, 404, /%2F/],
    ['/v1/queues/jobs/jobs/1/complete?token=1', {}, 400, /UUID/],
    ['/v1/queues/jobs/claim?wait=1d', {}, 400, /5 minutes/],
    [add, { json: { queue: 'jobs', jbos: [] } }, 400, /jbos/],
    [add, job({ json: '{' }), 400, /not valid JSON/],
    [add, job({ id: "'; --" }), 400, /UUID/],
    [add, job({ delayMs: 'NaN' }), 400, /delayMs/],
    [add, job({ runAt: 0.5 }), 400, /runAt/],
    [add, job({ settings: { attempts: 0 } }), 400, /attempts/],
    ['/waybill.v1.Work/Exchange', { json: { queue: 'jobs', take: 1 } }, 400, /deadlineMs/],
  ];
  for (const [path, options, status, message] of requests) {
    const response = await place.http('POST', path, options);
    expect([response.status, response.body.message], path).toEqual([status, expect.stringMatching(message)]);
  }
  expect(await place.node.queues()).toEqual([]);
});

test('an oversized or stalled HTTP request is answered without its body, while others are served', async () => {
  const place = await ServedPlace.start(undefined, { requestTimeout: 1000 });
  const statusOf = async (text) => {
    const socket = socketTo(place.server.httpUrl);
    socket.write(text);
    return String((await once(socket, 'data'))[0]).slice(9, 12);
  };
  const head = (token, length) =>
    `POST /v1/queues/jobs/jobs HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${token}\r\ncontent-length: ${length}\r\n\r\n`;
  const { token } = place.server;

  const stalled = Promise.all([statusOf('POST /v1'), statusOf(`${head(token, 100)}[1,`)]);
  expect([await statusOf(head(token, 17 << 20)), await statusOf(head('wrong', 1000))]).toEqual(['413', '401']);
  expect(await statusOf(`${head(token, 1)}1`)).toBe('201');
  expect(await stalled).toEqual(['408', '408']);
});

test('bad gRPC requests get the right status', async () => {
  const place = await ServedPlace.start(undefined, { requestTimeout: 1000 });
  const client = rawClient(place.url, place.server.token);
  const silent = Array.fromAsync(client.stream(add)).catch((error) => error);
  const emptyJobs = Buffer.concat([field(1, 'jobs'), Buffer.alloc(20_000_000, field(2))]);

  expect((await client.call(add, Buffer.of(0x0a, 0xff, 0xff))).code).toBe(3);
  expect((await client.call(add, Buffer.concat([field(1, 'jobs'), field(2)]))).code).toBe(3);
  expect((await client.call(add, Buffer.alloc(100_000, 0x7b))).code).toBe(3);
  expect((await client.call(add, emptyJobs)).code).toBe(8);
  // A full add gets as far as the check of its jobs, and one more does not.
  const addEmpty = (count) => client.call(add, Buffer.concat([field(1, 'jobs'), Buffer.alloc(2 * count, field(2))]));
  expect([(await addEmpty(250_000)).code, (await addEmpty(250_001)).code]).toEqual([3, 8]);
  expect((await client.call('/waybill.v1.Tokens/Create', Buffer.alloc(2 << 20))).details).toMatch(/larger than max/);
  expect((await client.call('/waybill.v1.Queues/Nonsense', Buffer.alloc(0))).code).toBe(12);
  expect((await silent).code).toBe(4);
  expect(await place.node.queues()).toEqual([]);
});

test('under overload a token is pushed back, others are served, and the client waits its turn', async () => {
  const place = await ServedPlace.start(undefined, { maxCalls: 5 });
  const token = await place.tokenFor('greedy', { add: ['jobs'], work: ['idle'] });
  const queue = await place.queue({ token });
  const polls = range(8).map(() => place.http('POST', '/v1/queues/idle/claim?wait=1500', { token }));

  const refused = await Promise.race(polls);
  expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '1']);
  expect((await place.http('POST', '/v1/queues/jobs/jobs', { json: 1 })).status).toBe(201);
  await queue.add(2);
  expect((await Promise.all(polls)).filter(({ status }) => status === 200)).toHaveLength(5);
});

test("a token's waits leave room for the work that ends them", async () => {
  const queue = await (await ServedPlace.start(undefined, { maxCalls: 30 })).queue();
  const ids = await queue.addMany(jobsOf(range(60)));
  const results = Promise.all(ids.map((id) => queue.waitForResult(id)));
  await sleep(300);
  queue.work((job) => job.data);
  expect(await results).toEqual(range(60));
});

test('pipelined polls whose client hangs up take no job, and are not held against it', async () => {
  const place = await ServedPlace.start(undefined, { maxCalls: 3 });
  const poll = `POST /v1/queues/jobs/claim?wait=5m HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${place.server.token}\r\n\r\n`;
  for (const _ of range(2)) {
    const socket = socketTo(place.server.httpUrl);
    socket.write(poll.repeat(3));
    await sleep(300);
    socket.destroy();
    await sleep(200);
  }
  const id = await place.node.queue('jobs').add(1);
  expect((await place.http('POST', '/v1/queues/jobs/claim?wait=5s')).body.jobs).toMatchObject([{ id, token: 1 }]);
});

test('unfinished gRPC requests count against their token, and a claim that it has no room for goes back', async () => {
  const place = await ServedPlace.start();
  const session = connectHttp2(place.url.replace('grpc:', 'http:'), { maxSessionMemory: 1000 }).on('error', () => {});
  onTestFinished(() => session.destroy());
  const headers = {
    ':method': 'POST',
    ':path': add,
    'content-type': 'application/grpc',
    authorization: `Bearer ${place.server.token}`,
  };
  const sendPart = (mebibytes) => {
    const stream = session.request(headers).on('error', () => {});
    // It declares 256 MiB.
    stream.write(Buffer.of(0, 16, 0, 0, 0));
    return { stream, sent: new Promise((resolve) => stream.write(Buffer.alloc(mebibytes << 20), resolve)) };
  };
  await sendPart(140).sent;
  expect((await once(sendPart(1).stream, 'response'))[0]['grpc-status']).toBe('8');

  const queue = place.node.queue('jobs');
  await queue.add('x'.repeat(100_000));
  expect((await place.http('POST', '/v1/queues/jobs/claim')).status).toBe(429);
  expect(await countsOf(queue)).toEqual({ waiting: 1 });
});

test.skipIf(process.platform !== 'linux')(
  "clients that stop reading can't grow the server's memory",
  async () => {
    const server = await startServer(new SqlitePlace());
    const waybill = await open(server.grpcUrl, { token: server.token });
    onTestFinished(() => waybill.close());
    const id = await waybill.queue('jobs').add('x'.repeat(8 << 20));
    const { token } = await waybill.tokens.create({ name: 'deaf', allow: { inspect: ['jobs'] } });

    const client = rawClient(server.grpcUrl, token);
    const request = `GET /v1/queues/jobs/jobs/${id} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${token}\r\n\r\n`;
    async function peakMiBAfter(pairs) {
      for (const _ of range(pairs)) {
        socketTo(server.httpUrl).pause().write(request);
        const stream = client.stream('/waybill.v1.Queues/Get').on('error', () => {});
        stream.end(Buffer.concat([field(1, 'jobs'), field(2, id)]));
        onTestFinished(() => stream.cancel());
      }
      await sleep(1000);
      expect((await waybill.queue('jobs').get(id)).id).toBe(id);
      return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, 'utf8'))[1]) / 1024;
    }

    // The first wave fills the token's share, and the heaps with garbage. The second asks for 4,800 MiB more.
    const filled = await peakMiBAfter(100);
    expect((await peakMiBAfter(300)) - filled).toBeLessThan(1200);
  },
  120_000,
);
