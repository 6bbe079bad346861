import { create, toJsonString } from '@bufbuild/protobuf';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { servedMethods } from '../../dist/engine/services.js';
import { planDownload } from '../../dist/server/http/downloads.js';
import { field, rawClient } from '../support/grpc.js';
import { range } from '../support/helpers.js';
import { messagesOf } from '../support/messages.js';
import { assertProperty, damage, damaged, jsonValue, textFrom } from '../support/properties.js';
import { startNode } from '../support/reports.js';

async function startServer(settings) {
  const faults = [];
  const { node, server } = await startNode(settings, { onError: (error) => faults.push(error) });
  async function send(method, path, body, headers) {
    const response = await fetch(server.httpUrl + path, {
      method,
      body,
      headers: { authorization: `Bearer ${server.token}`, ...headers },
      signal: AbortSignal.timeout(5000),
    });
    const text = await response.text();
    expect(response.status, text).toBeLessThan(500);
    if (!response.ok) expect(JSON.parse(text)).toEqual({ code: expect.any(String), message: expect.any(String) });
    expect(faults).toEqual([]);
    return { ok: response.ok, text };
  }
  return { node, server, send };
}

const plan = (header, size) => planDownload({ range: header }, { id: 'id', size }, 'name');

test('a Range gives the bytes that it names, or 416 if it names none', async () => {
  const end = fc.option(fc.oneof(fc.nat(25), fc.constant(1e20)), { nil: '', freq: 3 });
  await assertProperty(
    fc.property(end, end, fc.nat(20), (first, last, size) => {
      fc.pre(first === '' ? last !== '' : last === '' || first <= last);
      const named = range(size).filter((at) =>
        first === '' ? at >= size - last : at >= first && (last === '' || at <= last),
      );
      const { status, headers } = plan(`bytes=${first}-${last}`, size);
      expect([status, headers['content-range'], headers['content-length']]).toEqual(
        named.length > 0
          ? [206, `bytes ${named[0]}-${named.at(-1)}/${size}`, named.length]
          : [416, `bytes */${size}`, undefined],
      );
    }),
    500,
  );
});

test('any other Range gives the whole blob', async () => {
  await assertProperty(
    fc.property(textFrom([...'019-,=. x'], 5), (text) => {
      const [, first, last] = /^(\d*)-(\d*)$/.exec(text) ?? [];
      fc.pre(!(first || last) || (!!first && !!last && Number(first) > Number(last)));
      expect(plan(`bytes=${text}`, 10)).toMatchObject({ status: 200, range: { start: 0, end: 9 } });
    }),
  );
});

test('a key and its value pass through a URL and a body unchanged', async () => {
  const { node, send } = await startServer();
  const part = textFrom([...'a%+&= é😀\\"', '%2F'], 4).filter((text) => /^(?!\.\.?$)[^/*$#?\0]+$/.test(text));
  await assertProperty(
    fc.property(fc.array(part, { minLength: 1, maxLength: 3 }), jsonValue, async (parts, value) => {
      const path = `/v1/state/${parts.map(encodeURIComponent).join('/')}`;
      await send('PUT', path, JSON.stringify(value), { 'content-type': 'application/json' });
      expect(await node.state.get(parts.join('/'))).toEqual(value);
      expect(JSON.parse((await send('GET', path)).text)).toMatchObject({ key: parts.join('/'), value });
    }),
    50,
  );
});

test('any query and body add a job that the library can read, or are refused and add none', async () => {
  const { node, send } = await startServer();
  const names = 'delay runAt priority attempts backoff timeout key startBy dedupe dedupeFor debounce after file';
  const value = fc.oneof(
    fc.constantFrom('1', '5s', 'true', 'forever', '2030-01-31T09:00:00Z', '9'.repeat(400), '-0', '', '\0', 'a=b'),
    fc.string({ unit: 'binary' }),
  );
  const query = fc.array(fc.tuple(fc.constantFrom(...names.split(' ')), value), { maxLength: 2 });
  const type = fc.constantFrom('application/json', 'text/plain', 'image/png', ';');
  const body = fc.tuple(jsonValue, fc.array(damage, { maxLength: 1 }));
  let count = 0;
  await assertProperty(
    fc.property(query, type, body, async (pairs, contentType, [data, damages]) => {
      const queue = node.queue(`jobs-${count++}`);
      const bytes = damages.reduce(damaged, Buffer.from(JSON.stringify(data)));
      const path = `/v1/queues/${queue.name}/jobs?${new URLSearchParams(pairs)}`;
      const { ok, text } = await send('POST', path, bytes, { 'content-type': contentType });
      if (ok) expect(await queue.get(JSON.parse(text).id)).toHaveProperty('data');
      else expect(Object.values(await queue.counts()).filter(Boolean)).toEqual([]);
    }),
  );
});

test('any request that the proto files allow is answered or refused, and causes no fault', async () => {
  const { send } = await startServer();
  // These would dial the URLs in their requests, or wait by design.
  const methods = servedMethods.filter(
    ({ parent, name, methodKind }) =>
      methodKind === 'unary' && !/^(Links|Outbox|Shuffler)$/.test(parent.name) && !/^(Wait|Await)/.test(name),
  );
  const request = fc.oneof(...methods.map(({ input }, index) => fc.tuple(fc.constant(index), messagesOf(input))));
  await assertProperty(
    fc.property(request, async ([index, message]) => {
      const { parent, name, input } = methods[index];
      const body = toJsonString(input, create(input, { ...message, waitMs: undefined }));
      await send('POST', `/${parent.typeName}/${name}`, body);
    }),
    300,
  );
});

test('a damaged Cobalt envelope is taken or refused as invalid', async () => {
  const { node, server } = await startServer({
    cobalt: { listen: '127.0.0.1:0', unencrypted: true },
    reports: { rateLimit: { max: 1e6, per: '1s' } },
  });
  // Nothing is released in the day before the first tick.
  await node.shuffler.configure('cobalt', { public: true, to: { url: server.grpcUrl, cobalt: true } });
  const today = Math.floor(Date.now() / 864e5);
  const metadata = field(1, [8, 1, 16, 2, 24, 3, 32, today | 0x80, (today >> 7) | 0x80, today >> 14]);
  const envelope = field(1, metadata, field(2, field(3, 'observed')));
  const { call } = rawClient(server.cobaltUrl);
  const statusOf = async (bytes) => (await call('/cobalt.shuffler.Shuffler/Process', field(3, bytes))).code ?? 0;

  expect(await statusOf(envelope)).toBe(0);
  await assertProperty(
    fc.property(damage, async (harm) => void expect([0, 3]).toContain(await statusOf(damaged(envelope, harm)))),
    100,
  );
});
