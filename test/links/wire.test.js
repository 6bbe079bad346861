import { create, fromBinary, toJson } from '@bufbuild/protobuf';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Peer } from '../../dist/generated/waybill/peer/peer_pb.js';
import { pack, unpack } from '../../dist/links/wire/bodies.js';
import { Connection } from '../../dist/links/wire/connection.js';
import { Inbox, Outbox } from '../../dist/links/wire/lanes.js';
import { methods } from '../../dist/links/wire/methods.js';
import { noise, sha256 } from '../support/content.js';
import { messagesOf } from '../support/messages.js';
import { assertProperty, attempt, damage, damaged } from '../support/properties.js';

const anyMessage = fc.oneof(
  ...Peer.methods.flatMap(({ localName: name, input, output }) =>
    Object.entries({ request: input, reply: output }).map(([side, schema]) =>
      messagesOf(schema).map((message) => ({ name, side, message })),
    ),
  ),
);
const schemaOf = ({ name, side }) => Peer.method[name][side === 'request' ? 'input' : 'output'];

test('messages cross in frames whole, and in order within each lane, at any bandwidth', async () => {
  const size = fc.oneof(fc.nat(2000), fc.constantFrom(561, 562, 563, 1124, 2 ** 18, 2 ** 18 + 1));
  const bandwidth = fc.constantFrom(1000, 1e6, Infinity);
  await assertProperty(
    fc.property(fc.array(fc.tuple(fc.nat(2), size), { maxLength: 6 }), bandwidth, (shapes, cap) => {
      const sent = shapes.map(([lane, bytes], call) => ({ call, lane, method: 'push', body: noise(call, bytes) }));
      const [outbox, inbox, received] = [Object.assign(new Outbox(), { bandwidth: cap }), new Inbox(), []];
      for (const message of sent) outbox.add({ ...message });
      for (let frame = outbox.next(); frame; frame = outbox.next()) received.push(inbox.add(frame));

      const byLane = (list) => list.toSorted((a, b) => a.lane - b.lane).map(({ call, body }) => [call, sha256(body)]);
      expect(byLane(received.filter(Boolean))).toEqual(byLane(sent));
    }),
    60,
  );
});

test('a body unpacks to its bytes, and one that lies about its size is refused', async () => {
  const lie = fc.oneof(fc.integer({ min: -3, max: 3 }), fc.nat(2 ** 32 - 5000));
  await assertProperty(
    fc.property(fc.string({ minLength: 1 }), fc.nat(3000), lie, (text, length, wrongBy) => {
      const plain = Buffer.alloc(length, text);
      const { body, size } = pack(plain, true);
      const read = (size) => unpack({ body, size }, Peer.method.ping.input, (bytes) => bytes);
      expect(read(size).equals(plain)).toBe(true);
      if (size > 0 && wrongBy !== 0) expect(attempt(() => read(size + wrongBy)).error).toBeDefined();
    }),
  );
});

test('any message is written as a second protobuf library reads it, and is read back the same or refused', async () => {
  await assertProperty(
    fc.property(anyMessage, ({ name, side, message }) => {
      const [format, schema] = [methods[name][side], schemaOf({ name, side })];
      const asJson = (value) => JSON.stringify(toJson(schema, create(schema, value), { alwaysEmitImplicit: true }));
      const body = format.write(message);
      expect(asJson(unpack(body, schema, (bytes) => fromBinary(schema, bytes)))).toBe(asJson(message));
      const { value } = attempt(() => format.read(body));
      if (value) expect(asJson(value)).toBe(asJson(message));
    }),
    600,
  );
});

test('a damaged message is read or refused, and never upsets its checks', async () => {
  await assertProperty(
    fc.property(anyMessage, damage, ({ name, side, message }, harm) => {
      const format = methods[name][side];
      const { body, size } = format.write(message);
      const { error } = attempt(() => format.read({ body: damaged(body, harm), size }));
      expect([undefined, 'INVALID_ARGUMENT', 'INVALID_PAYLOAD', 'TOO_LARGE']).toContain(error?.code);
    }),
    1500,
  );
});

test('whatever frames arrive, a connection ends with a reason that it can tell the other side', async () => {
  const frame = fc.record({
    call: fc.nat(3),
    method: fc.constantFrom('', 'ping', 'ping', 'push', 'constructor', '__proto__'),
    lane: fc.nat(3),
    more: fc.boolean(),
    size: fc.constantFrom(0, 0, 0, 9, 2 ** 32 - 1),
    body: fc.oneof(fc.constant(new Uint8Array()), fc.uint8Array(), fc.constant(new Uint8Array(600))),
  });
  await assertProperty(
    fc.property(fc.array(frame, { maxLength: 4 }), async (frames) => {
      const connection = Object.assign(new Connection(), { handlers: { ping: async () => ({ now: 1 }) } });
      const call = attempt(() => connection.call('ping', {}));
      const [sent] = await Promise.all([Array.fromAsync(connection.frames()), connection.listen(frames), call]);
      expect(['INVALID_ARGUMENT', 'TOO_LARGE', 'UNAVAILABLE']).toContain(sent.at(-1).end.code);
    }),
  );
});
