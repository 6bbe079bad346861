import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { expect, onTestFinished, test } from 'vitest';
import { TunnelCallsSchema, TunnelRepliesSchema } from '../../dist/generated/waybill/v1/tunnel_pb.js';
import { field, rawClient } from '../support/grpc.js';
import { failure, range } from '../support/helpers.js';
import { ServedPlace } from '../support/targets.js';

const describe = '/waybill.v1.Queues/Describe';

function openTunnel(place, token) {
  const stream = rawClient(place.url, token).stream('/waybill.v1.Tunnel/Carry');
  onTestFinished(() => void stream.on('error', () => {}).cancel());
  const encode = (calls) => toBinary(TunnelCallsSchema, create(TunnelCallsSchema, { calls }));
  return {
    stream,
    send: (calls) => stream.write(Buffer.from(encode(calls.map((call, id) => ({ id, ...call }))))),
    async finish() {
      const replies = (await Array.fromAsync(stream.end())).flatMap(
        (bytes) => fromBinary(TunnelRepliesSchema, bytes).replies,
      );
      return replies.sort((a, b) => a.id - b.id).map(({ code }) => code);
    },
  };
}

function liveBufferBytes() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  return process.memoryUsage().arrayBuffers;
}

test('each call in a tunnel is judged as if it had come alone', async () => {
  const place = await ServedPlace.start();
  const tunnel = openTunnel(place, await place.tokenFor('reader', { inspect: ['open'] }));
  const calls = {
    undefined: { path: describe, request: field(1, 'open') },
    PERMISSION_DENIED: { path: describe, request: field(1, 'secret') },
    INVALID_ARGUMENT: { path: describe, request: Buffer.of(0x0a, 0xff, 0xff) },
    TOO_LARGE: { path: describe, request: Buffer.alloc(2 << 20) },
  };
  const unreachable = ['/waybill.v1.Tunnel/Carry', '/waybill.v1.Links/Connect', '/waybill.local.Credentials/Find'];
  tunnel.send([...Object.values(calls), ...unreachable.map((path) => ({ path }))]);
  expect((await tunnel.finish()).map(String)).toEqual([...Object.keys(calls), ...unreachable.map(() => 'NOT_FOUND')]);
});

test('a tunnel needs a token, and takes only so many calls in a message', async () => {
  const place = await ServedPlace.start();
  await expect(openTunnel(place).finish()).rejects.toMatchObject({ code: 16 });
  const tunnel = openTunnel(place, place.server.token);
  tunnel.send(range(1001).map(() => ({ path: describe })));
  await expect(tunnel.finish()).rejects.toMatchObject({ code: 3 });
});

test('revoking its token ends a tunnel that lies idle', async () => {
  const place = await ServedPlace.start();
  const { stream, send } = openTunnel(place, await place.tokenFor('reader', { inspect: ['open'] }));
  send([{ path: describe, request: field(1, 'open') }]);
  const replies = stream[Symbol.asyncIterator]();
  await replies.next();
  const ended = expect(replies.next()).rejects.toMatchObject({ code: 16 });
  await place.node.tokens.revoke('reader');
  await ended;
});

test('a tunnel whose replies are not read stops being read', async () => {
  const place = await ServedPlace.start();
  const { stream, send } = openTunnel(place, place.server.token);
  // Until its first read, grpc-js takes in all that comes.
  stream.read();
  for (const _ of range(600)) send(range(1000).map(() => ({ path: '/a-path-that-is-not-there'.repeat(2) })));
  let before;
  do {
    before = stream.writableLength;
    await sleep(500);
  } while (stream.writableLength < before);
  expect(stream.writableLength).toBeGreaterThan(100);
});

test('a call that waits keeps nothing of the message that it came in', async () => {
  const place = await ServedPlace.start();
  await place.node.queue('jobs').add(1);
  const { stream, send } = openTunnel(place, place.server.token);
  const replies = stream[Symbol.asyncIterator]();
  const wait = { path: '/waybill.v1.Queues/AwaitDrained', request: field(1, 'jobs') };
  const before = liveBufferBytes();
  for (const _ of range(16)) {
    send([wait, { path: '/nowhere', request: Buffer.alloc(4 << 20) }]);
    await replies.next();
  }
  await expect.poll(() => liveBufferBytes() - before, { timeout: 2000 }).toBeLessThan(32 << 20);
});

test("a key's adds keep their order when only the last are light enough for the tunnel", async () => {
  const queue = await (await ServedPlace.start()).queue();
  const text = 'x'.repeat(1500);
  const [first] = await Promise.all(range(1010).map(() => queue.add(text, { key: 'k' })));
  expect((await queue.get(first)).state).toBe('waiting');
});

test('tunnels leave room for their calls, and a wait outlives the tunnel that it came by', async () => {
  const place = await ServedPlace.start(undefined, { maxCalls: 2 });
  const queue = await place.queue();
  const id = await queue.add(1);
  const result = queue.waitForResult(id);
  await sleep(1200);
  await expect(queue.retry('00000000-0000-7000-8000-000000000000')).rejects.toEqual(failure('NOT_FOUND'));
  place.node.queue('jobs').work(() => 'late');
  expect(await result).toBe('late');
});
