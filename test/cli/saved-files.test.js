import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readConfig } from '../../dist/cli/config.js';
import { readPayloads } from '../../dist/cli/payloads.js';
import { flagsOf, runInline } from '../support/commands.js';
import { inPieces } from '../support/content.js';
import { failure } from '../support/helpers.js';
import { SqlitePlace, temporaryFolder } from '../support/targets.js';

function saved(content) {
  const path = join(temporaryFolder(), 'saved');
  writeFileSync(path, content);
  return path;
}

const payloadsIn = async (text, pieceBytes = 1000) =>
  (await Array.fromAsync(readPayloads(inPieces(Buffer.from(text), pieceBytes), 'json'))).flat().map(({ data }) => data);

test('objects that are laid out over lines are a job each, wherever the chunks are cut', async () => {
  const objects = [{ to: { name: '}' } }, { list: [{}, 2] }];
  const text = objects.map((object) => JSON.stringify(object, null, 2)).join('\r\n\r\n');
  for (const pieceBytes of [1, 7, 1000]) expect(await payloadsIn(text, pieceBytes)).toEqual(objects);
  expect(await payloadsIn('{\n"a": 1 }')).toEqual([{ a: 1 }]);
  await expect(payloadsIn('{\n  "a": 1\n}\n{\n  "a": oops\n}')).rejects.toEqual(failure('INVALID_PAYLOAD', /^Line 5/));
  await expect(payloadsIn('{\n  "a": 1\n}\n{\n  "a": 2')).rejects.toEqual(failure('INVALID_PAYLOAD', /^Line 5/));
});

test('--dedupe knows a payload whose keys have changed their order', async () => {
  const file = saved('{"a":1,"b":{"c":[1,2],"d":3}}\n{"b":{"d":3,"c":[1,2]},"a":1}\n{"a":1,"b":{"c":[2,1],"d":3}}');
  const { stdout } = await runInline([
    ...flagsOf(new SqlitePlace()),
    'add',
    'jobs',
    '--from',
    file,
    '--dedupe',
    '--json',
  ]);
  expect(JSON.parse(stdout)).toEqual({ added: 2, skipped: 1 });
});

test.each([
  ['a BOM and CR line ends', '\ufeffmaxCalls: 5\rlogLevel: warn\r', { serve: { maxCalls: 5 }, level: 'warn' }],
  ['a list whose items are commented out', 'links:\n#  - url: grpc://hub\n', { links: [] }],
  ['off, as the flag has it', 'http: off', { serve: { http: false } }],
  ['a path from home', 'tokenFile: ~/token', { serve: { tokenFile: join(homedir(), 'token') } }],
  ['a mistyped URL, which must not become a folder', 'blobs: s3:/bucket', { open: { blobs: 's3:/bucket' } }],
])('a config file may have %s', async (_, content, expected) => {
  expect(await readConfig({ config: saved(content) })).toMatchObject(expected);
});

test.each([
  ['a variable', 'http: off\nurl: $DATA/waybill', /line 2 has a variable/],
  ['a variable in braces', `url: postgres://app:$\{PASSWORD}@db/shop`, /line 1 has a variable/],
  ['a tag', 'url: !env DATA', /Unresolved tag/],
  ['an empty url', 'url:', /url/],
  ['a comment of JavaScript', '// mine\n{\n  "http": false\n}', /starts with #/],
  ['a no-break space', 'url:\u00a0data\nhttp: off', /no-break space/],
])('a config file with %s is refused by that name', async (_, content, message) => {
  await expect(readConfig({ config: saved(content) })).rejects.toEqual(failure('INVALID_ARGUMENT', message));
});
