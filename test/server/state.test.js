import { expect, test } from 'vitest';
import { failure, range } from '../support/helpers.js';
import { entriesOf } from '../support/links.js';
import { ServedPlace } from '../support/targets.js';

const denied = failure('PERMISSION_DENIED');

test('a token reads and writes only its keys, and a denied call fails alone', async () => {
  const place = await ServedPlace.start();
  await place.node.state.putMany(entriesOf(['config/a', ...range(2500).map((n) => `hidden/${n}`), 'site/7/a'], 1));
  await place.node.state.put('config/model', 1, { files: { f: Buffer.from('shared') } });
  await place.node.state.put('hidden/model', 1, { files: { f: Buffer.from('hidden') } });
  const waybill = await place.open({
    token: await place.tokenFor('site', { read: ['config/*', 'site/*/a'], write: ['site/7/**'] }),
  });
  const { state } = waybill;

  const calls = [
    state.put('site/7/b', 1),
    state.put('site/8/b', 1),
    state.get('config/a'),
    state.get('hidden/1'),
    state.get('site/7/b'),
  ];
  expect(await Promise.allSettled(calls)).toMatchObject([
    { status: 'fulfilled' },
    { reason: denied },
    { value: 1 },
    { reason: denied },
    { reason: denied },
  ]);
  const entries = await Array.fromAsync(state.list('**'));
  expect(entries.map(({ key }) => key)).toEqual(['config/a', 'config/model', 'site/7/a']);
  expect(`${await entries[1].files.f.bytes()}`).toBe('shared');
  const { files } = await place.node.state.entry('hidden/model');
  await expect(state.put('site/7/a', 1, { files })).rejects.toEqual(failure('NOT_FOUND'));
  for (const call of [
    () => Array.fromAsync(state.list('hidden/*')),
    () => state.watch('hidden/*').next(),
    () => state.deleteMatching('site/**'),
    () => waybill.links.list(),
  ]) {
    await expect(call()).rejects.toEqual(denied);
  }

  const changes = state.watch('**');
  for (const _ of entries) await changes.next();
  await place.node.state.putMany(entriesOf(['hidden/new', 'config/new'], 1));
  expect((await changes.next()).value.key).toBe('config/new');
});

test('HTTP puts, gets, lists, watches and deletes keys', async () => {
  const place = await ServedPlace.start();
  const http = (...args) => place.http(...args);
  await http('PUT', '/v1/state/site/7/status?ttl=1h', { body: '{"n":12345678901234567890}' });
  await http('PUT', '/v1/state/site/8/caf%C3%A9', {
    body: 'x',
    headers: { 'content-type': 'application/octet-stream' },
  });
  expect((await http('GET', '/v1/state/site/7/status')).text).toMatch(
    /"expiresAt":.*"value":\{"n":12345678901234567890\}/,
  );
  expect((await http('GET', '/v1/state?match=site/8/*')).body).toMatchObject({
    entries: [{ key: 'site/8/café', valueBase64: 'eA==' }],
    more: false,
  });
  const bad = [
    http('GET', '/v1/state/none'),
    http('PUT', '/v1/state/a/*', { json: 1 }),
    http('PUT', '/v1/state/a'),
    http('DELETE', '/v1/state'),
  ];
  expect((await Promise.all(bad)).map(({ status }) => status)).toEqual([404, 400, 400, 400]);

  const headers = { authorization: `Bearer ${place.server.token}` };
  const { body } = await fetch(`${place.server.httpUrl}/v1/state?watch=true&match=site/7/*`, { headers });
  let text = '';
  for await (const piece of body.pipeThrough(new TextDecoderStream())) {
    text += piece;
    if (text.includes('delete')) break;
    if (piece.includes('put')) await http('DELETE', '/v1/state/site/7/status');
  }
  expect(
    text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).type),
  ).toEqual(['put', 'delete']);
  expect((await http('DELETE', '/v1/state?match=**')).body).toEqual({ deleted: 1 });
  const sql = await place.connect();
  await expect.poll(() => sql('select * from state_watchers')).toEqual([]);
});
