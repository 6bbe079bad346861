import { createCipheriv, createECDH, generateKeyPairSync, hkdfSync, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { Server, ServerCredentials, status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../dist/server/index.js';
import { field, rawClient } from '../support/grpc.js';
import { failure } from '../support/helpers.js';
import { day, startShuffler, topic } from '../support/reports.js';
import { SqlitePlace } from '../support/targets.js';

// Cobalt's side is written here in raw bytes, with none of Waybill's proto files.

const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const today = Date.parse(day) / 86_400_000;

const observation = (text) => field(3, text);
const metadata = (metric, dayIndex = today) =>
  field(1, [8, 1, 16, 2, 24, metric, 32, dayIndex | 0x80, (dayIndex >> 7) | 0x80, dayIndex >> 14]);
const batch = (meta, ...texts) => Buffer.concat([meta, ...texts.map((text) => field(2, observation(text)))]);
const envelope = (...batches) => Buffer.concat(batches.map((each) => field(1, each)));
const unencrypted = (bytes) => field(3, bytes);

function encrypted(bytes) {
  const ephemeral = createECDH('prime256v1');
  const point = ephemeral.generateKeys(undefined, 'compressed');
  const shared = ephemeral.computeSecret(publicKey.export({ type: 'spki', format: 'der' }).subarray(-65));
  const salt = randomBytes(16);
  const key = Buffer.from(hkdfSync('sha512', Buffer.concat([point, shared]), salt, '', 16));
  const cipher = createCipheriv('aes-128-gcm', key, Buffer.alloc(12));
  return Buffer.concat([
    Buffer.of(8, 1),
    field(3, point, salt, cipher.update(bytes), cipher.final(), cipher.getAuthTag()),
  ]);
}

/** It fails its first call, after it has taken the batch. */
async function startCobaltAnalyzer() {
  const [server, calls, same] = [new Server(), [], (bytes) => bytes];
  const handle = ({ request, metadata }, reply) => {
    calls.push({ request, token: metadata.get('authorization') });
    reply(calls.length === 1 ? { code: status.UNAVAILABLE } : null, Buffer.alloc(0));
  };
  server.register('/cobalt.analyzer.Analyzer/AddObservations', handle, same, same, 'unary');
  const port = await promisify(server.bindAsync.bind(server))('127.0.0.1:0', ServerCredentials.createInsecure());
  onTestFinished(() => server.forceShutdown());
  return { calls, to: { url: `grpc://127.0.0.1:${port}`, cobalt: true } };
}

async function startCobalt(settings) {
  const { calls, to } = await startCobaltAnalyzer();
  const hub = await startShuffler(new SqlitePlace(), { to, public: true });
  const cobalt = { listen: '127.0.0.1:0', topic, ...settings };
  const server = await serve(hub.waybill, { grpc: false, http: false, cobalt });
  onTestFinished(server.close);
  const client = rawClient(server.cobaltUrl);
  return {
    ...hub,
    calls,
    send: async (message) => (await client.call('/cobalt.shuffler.Shuffler/Process', message)).code ?? 0,
  };
}

test("Cobalt's observations are shuffled by their metadata, and reach its analyzer at least once", async () => {
  const { send, calls, release } = await startCobalt({
    privateKey: privateKey.export({ type: 'pkcs8', format: 'pem' }),
  });
  const [two, one] = [
    encrypted(envelope(batch(metadata(7), 'a', 'a'), batch(metadata(8), 'b'))),
    envelope(batch(metadata(7), 'a')),
  ];
  expect([await send(two), await send(two), await send(encrypted(one))]).toEqual([0, 0, 0]);

  const tampered = encrypted(one);
  tampered[60] ^= 1;
  const faulty = [
    batch(metadata(7)),
    batch(Buffer.alloc(0), 'a'),
    batch(metadata(7, today - 8), 'a'),
    Buffer.concat([metadata(7), field(2, [0xff])]),
  ];
  const refused = [
    ...[
      Buffer.alloc(0),
      Buffer.of(0xff),
      unencrypted(one),
      tampered,
      encrypted(Buffer.alloc(0)),
      encrypted(Buffer.of(0xff)),
    ],
    ...faulty.map((each) => encrypted(Buffer.concat([one, envelope(each)]))),
  ];
  expect(await Promise.all(refused.map(send))).toEqual(refused.map(() => status.INVALID_ARGUMENT));

  await release(3);
  expect(calls).toEqual(Array(2).fill({ request: batch(metadata(7), 'a', 'a', 'a'), token: [] }));
});

test('the unencrypted scheme has no replay check, and the two kinds of report never mix', async () => {
  const { send, release, shuffler, seal, waybill } = await startCobalt({ unencrypted: true });
  const message = unencrypted(envelope(batch(metadata(7), 'a')));
  expect(await Promise.all([message, message, message].map(send))).toEqual([0, 0, 0]);
  await release(3);

  const mixed = failure('INVALID_ARGUMENT', /Cobalt's reports go only to/);
  const to = { url: 'http://127.0.0.1:9' };
  await expect(shuffler.submit(await seal({}))).rejects.toEqual(mixed);
  await expect(shuffler.configure(topic, { to })).rejects.toEqual(mixed);
  await shuffler.remove(topic);
  await shuffler.configure(topic, { to, public: true });
  expect(await send(message)).toBe(status.INVALID_ARGUMENT);

  for (const cobalt of [{}, { privateKey: publicKey.export({ type: 'spki', format: 'pem' }) }]) {
    await expect(serve(waybill, { cobalt })).rejects.toEqual(failure('INVALID_ARGUMENT', /privateKey/));
  }
});
