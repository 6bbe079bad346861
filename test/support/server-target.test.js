import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { serverTarget } from '../../dist/support/server-target.js';
import { assertProperty, attempt, textFrom } from './properties.js';

const token = 'secret';

test('a URL gives each of its servers, in order, with the usual port for one that names none', async () => {
  const host = fc.oneof(
    fc.domain(),
    fc.ipV4(),
    fc.ipV6().map((address) => `[${address}]`),
  );
  const servers = fc.array(fc.tuple(host, fc.option(fc.nat(65_535))), { minLength: 1, maxLength: 3 });
  await assertProperty(
    fc.property(servers, fc.constantFrom(',', ', ', ',grpcs://'), fc.constantFrom('', '/'), (given, comma, end) => {
      const url = `grpcs://${given.map(([name, port]) => (port === null ? name : `${name}:${port}`)).join(comma)}${end}`;
      expect(serverTarget(url, { token }).addresses).toEqual(given.map(([name, port]) => `${name}:${port ?? 7420}`));
    }),
    50,
  );
});

test('without TLS, a token goes only to what the URL standard also reads as this machine', async () => {
  const pieces = ['127.0.0.1', 'localhost', '[::1]', '127.', '.example', ':7420', 'grpcs://', ...'@,/:#?01 '];
  await assertProperty(
    fc.property(textFrom(pieces, 4), (text) => {
      const { value, error } = attempt(() => serverTarget(`grpc://${text}`, { token }));
      if (error) expect(error.code).toBe('INVALID_ARGUMENT');
      for (const address of value?.addresses ?? []) {
        expect(new URL(`http://${address}`).hostname).toMatch(/^(localhost|\[::1\]|127(\.\d+){3})$/);
      }
    }),
    2000,
  );
});
