import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { describe, expect, test } from 'vitest';
import { open } from '../../dist/index.js';
import { serve } from '../../dist/server/index.js';
import { certificate } from '../support/certificate.js';
import { failure } from '../support/helpers.js';
import { anyPorts, has, ServedPlace, SqlitePlace } from '../support/targets.js';

function healthOver(url, paths) {
  const tls = Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, readFileSync(path)]));
  return new Promise((resolve) => {
    get(`${url}/healthz`, { ...tls, agent: false }, (response) => resolve(response.resume().statusCode)).on(
      'error',
      () => resolve('refused'),
    );
  });
}

describe.skipIf(!has.openssl)('with TLS', () => {
  test('both ports are encrypted, and a server that is not trusted is refused', async () => {
    const own = certificate();
    const place = await ServedPlace.start(undefined, { tls: own });
    const tls = { ca: own.cert };

    expect(await healthOver(place.server.httpUrl, tls)).toBe(200);
    expect(await (await place.queue({ tls })).add(1)).toBeTypeOf('string');
    await expect(place.open({ tls: { ca: certificate().cert } })).rejects.toEqual(
      failure('UNAVAILABLE', /certificate/),
    );
    await expect(place.open()).rejects.toEqual(failure('UNAVAILABLE', /certificate/));
  });

  test('a trusted certificate for another address is refused', async () => {
    const own = certificate('192.0.2.1');
    const place = await ServedPlace.start(undefined, { tls: own });
    await expect(place.open({ tls: { ca: own.cert } })).rejects.toEqual(failure('UNAVAILABLE', /127.0.0.1 is not in/));
  });

  test('given a CA, both ports require a client certificate that it signed', async () => {
    const [own, client, stranger] = [certificate(), certificate(), certificate()];
    const place = await ServedPlace.start(undefined, { tls: { ...own, ca: client.cert } });
    const ca = own.cert;

    for (const tls of [{ ca }, { ca, ...stranger }]) {
      expect(await healthOver(place.server.httpUrl, tls)).toBe('refused');
      await expect(place.open({ tls })).rejects.toEqual(failure('UNAVAILABLE'));
    }
    expect(await healthOver(place.server.httpUrl, { ca, ...client })).toBe(200);
    await (await place.queue({ tls: { ca, ...client } })).add(1);
  });

  test("a key that is not the certificate's is refused at the start", async () => {
    const tls = { cert: certificate().cert, key: certificate().key };
    await expect(serve(await new SqlitePlace().open(), { ...anyPorts, tls })).rejects.toEqual(
      failure('INVALID_ARGUMENT', /tls/),
    );
  });
});

test('without TLS, nothing listens beyond loopback and no token leaves it', async () => {
  const waybill = await new SqlitePlace().open();
  const refusals = [
    [{ grpc: '0.0.0.0:0' }, /--insecure/],
    [{ http: '[::]:0' }, /--insecure/],
    [{ insecure: true, antri: { listen: '0.0.0.0:0', queue: 'jobs' } }, /client certificates/],
  ];
  for (const [options, message] of refusals) {
    await expect(serve(waybill, { ...anyPorts, ...options })).rejects.toEqual(failure('INVALID_ARGUMENT', message));
  }
  // Only the URL is judged: no connection is made.
  const { serverTarget } = await import('../../dist/support/server-target.js');
  for (const url of ['grpc://hub.invalid', 'grpc://127.0.0.1:1,hub.invalid:1', 'grpc://127.0.0.1.invalid']) {
    expect(() => serverTarget(url, { token: 't' })).toThrow(failure('INVALID_ARGUMENT', /unencrypted/));
    expect(serverTarget(url, { token: 't', insecure: true }).tls).toBeUndefined();
  }
  await expect(open('grpc://user:hunter2@127.0.0.1')).rejects.toEqual(failure('INVALID_ARGUMENT', /^(?!.*hunter2)/));
});
