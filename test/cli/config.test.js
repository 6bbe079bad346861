import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readConfig } from '../../dist/cli/config.js';
import { failure } from '../support/helpers.js';
import { assertProperty, attempt, damage, damaged } from '../support/properties.js';
import { temporaryFolder } from '../support/targets.js';

/** It only reads settings. Nothing is opened or dialled. */
function reader() {
  const config = join(temporaryFolder(), 'waybill.yaml');
  return (content, flags) => {
    writeFileSync(config, content);
    return readConfig({ config, ...flags });
  };
}

const full = {
  url: 'postgres://app:hunter2@127.0.0.1/shop',
  blobs: 's3://bucket/prefix',
  s3: { endpoint: 'http://127.0.0.1:1', credentials: { accessKeyId: 'id', secretAccessKey: 'secret' } },
  poolSize: 5,
  grpc: 0,
  http: '127.0.0.1:0',
  antri: { listen: 0, queue: 'tasks', taskTimeout: '1m' },
  cobalt: { listen: 0, topic: 'cobalt', unencrypted: true },
  reports: { listen: 0, rateLimit: { max: 5, per: '1s' } },
  replication: { role: 'leaf', quota: '2 GB' },
  links: [{ url: 'grpc://127.0.0.1:1', token: 'secret', state: ['a/**'], forward: ['jobs'], bandwidth: '2 Mbit/s' }],
  shuffler: { theme: { to: { url: 'grpc://127.0.0.1:1', token: 'secret' }, threshold: 5, origins: ['*'] } },
  analyzer: { vote: { randomize: { values: [1, 2], epsilon: 1 } } },
  logLevel: 'warn',
};

const pathsIn = (value) =>
  Object.entries(typeof value === 'object' ? value : {}).flatMap(([key, inner]) => [
    [key],
    ...pathsIn(inner).map((path) => [key, ...path]),
  ]);

test('YAML and JSON give the same settings, and a flag wins over either', async () => {
  const read = reader();
  const token = fc.stringMatching(/^[!-#%-~]{1,12}$/);
  const styles = [stringify, JSON.stringify, (value) => `\ufeff${stringify(value).replaceAll('\n', '\r\n')}`];
  await assertProperty(
    fc.property(token, fc.nat(65_535), fc.option(fc.nat(65_535)), async (secret, http, flag) => {
      for (const write of styles) {
        const file = write({ ...full, http, links: [{ ...full.links[0], token: secret }] });
        expect(await read(file, { http: flag?.toString() })).toMatchObject({
          url: full.url,
          serve: { http: flag?.toString() ?? http, antri: full.antri },
          links: [{ options: { token: secret } }],
          level: 'warn',
        });
      }
    }),
    20,
  );
});

test('any value under any key is taken or refused, and never upsets the reader', async () => {
  const read = reader();
  const awkward = fc.constantFrom(null, '', '\0', [], {}, { toString: 1 }, [{ toString: 1 }], -1, 1e300);
  await assertProperty(
    fc.property(fc.constantFrom(...pathsIn(full)), fc.oneof(awkward, fc.jsonValue()), async (path, value) => {
      const config = structuredClone({ [path[0]]: full[path[0]] });
      path.slice(0, -1).reduce((holder, key) => holder[key], config)[path.at(-1)] = value;
      const { error } = await attempt(() => read(JSON.stringify(config)));
      expect([undefined, 'INVALID_ARGUMENT', 'INVALID_PAYLOAD', 'UNAUTHENTICATED']).toContain(error?.code);
    }),
    500,
  );
});

test('a misspelt key is refused by its name, at any depth', async () => {
  const read = reader();
  const isSetting = (path) => !/^(links\.\d|(shuffler|analyzer)\.\w+|.*\.\d)$/.test(path.join('.'));
  for (const path of pathsIn(full).filter(isSetting)) {
    const config = structuredClone({ [path[0]]: full[path[0]] });
    path.slice(0, -1).reduce((holder, key) => holder[key], config)[`${path.at(-1)}x`] = 1;
    await expect(read(JSON.stringify(config)), path.join('.')).rejects.toEqual(
      failure('INVALID_ARGUMENT', new RegExp(`${path.at(-1)}x`)),
    );
  }
});

test('a damaged file is taken or refused, with no password in the message', async () => {
  const read = reader();
  const mark = fc.record({ at: fc.nat(999), remove: fc.nat(1), insert: fc.constantFrom(...'&*!|>[{"\t\n:#') });
  await assertProperty(
    fc.property(fc.oneof(damage, mark), async (harm) => {
      const { error } = await attempt(() => read(damaged(Buffer.from(stringify(full)), harm)));
      expect(error?.message ?? '').not.toContain('hunter2');
    }),
  );
});

test.each([...'!*&|>%@`'])(
  'a secret that starts with %s and is not in quotes is not repeated in the error',
  async (mark) => {
    const { error } = await attempt(() => reader()(`links:\n  - url: grpc://127.0.0.1:1\n    token: ${mark}hunter2\n`));
    expect(error.message).not.toContain('hunter2');
  },
);

test('anchors may share settings, but not hold themselves', async () => {
  const read = reader();
  expect(await read('grpc: &port 0\nhttp: *port')).toMatchObject({ serve: { grpc: 0, http: 0 } });
  await expect(read('cobalt: &self { topic: *self }')).rejects.toEqual(failure('INVALID_ARGUMENT', /itself/));
});
