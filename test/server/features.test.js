import { expect, test } from 'vitest';
import { field, rawClient } from '../support/grpc.js';
import { countsOf, failure } from '../support/helpers.js';
import { ServedPlace } from '../support/targets.js';

const base = '/v1/queues/jobs';
const denied = failure('PERMISSION_DENIED');

test('over HTTP a job takes a key, dedupe, debounce and inputs, and can be snoozed', async () => {
  const place = await ServedPlace.start();
  const queue = place.node.queue('jobs');
  const post = async (path, json) => (await place.http('POST', base + path, { json })).body;
  const { id } = await post('/jobs?key=007&dedupe=42&dedupeFor=1h', 1);
  expect(await post('/jobs?dedupe=42', 2)).toEqual({ id });
  const later = await post('/jobs?debounce=true&delay=1h', 'old');
  expect(await post('/jobs?debounce=true&delay=1h', 'new')).toEqual(later);
  const last = await post(`/jobs?after=${id},${id}&startBy=1h`, 3);

  expect((await post('/claim')).jobs).toMatchObject([{ id, key: '007', token: 1 }]);
  await post(`/jobs/${id}/snooze?token=1&until=1`);
  expect((await post('/claim')).jobs).toMatchObject([{ id, attempt: 1, token: 2 }]);
  await post(`/jobs/${id}/complete?token=2`, { sum: 7 });
  expect((await post('/claim')).jobs).toMatchObject([{ id: last.id, hasInputs: true }]);
  expect((await place.http('GET', `${base}/jobs/${last.id}/inputs?from=1`)).body).toEqual({
    inputs: [{ position: 1, result: { sum: 7 } }],
    more: false,
  });
  expect([(await queue.get(later.id)).data, await countsOf(queue)]).toEqual([
    'new',
    { done: 1, running: 1, delayed: 1 },
  ]);
});

test('over HTTP schedules are stored, listed and removed', async () => {
  const place = await ServedPlace.start();
  const path = `${base}/schedules/nightly`;
  const { body } = await place.http('PUT', `${path}?cron=30 2 * * *&timezone=Asia/Tokyo&overlap=false`, {
    json: { n: 1 },
  });
  expect(body.nextAt).toMatch(/T17:30:00.000Z/);
  expect((await place.http('GET', `${base}/schedules`)).body.schedules).toMatchObject([
    { name: 'nightly', data: { n: 1 }, overlap: false, ...body },
  ]);
  expect((await place.http('PUT', `${path}?cron=nonsense`)).status).toBe(400);
  expect([(await place.http('DELETE', path)).status, (await place.http('DELETE', path)).status]).toEqual([200, 404]);
});

test('lists inside lists count against the limit of a request', async () => {
  const place = await ServedPlace.start();
  const jobs = Buffer.alloc(2 * 250_001, field(2));
  const part = Buffer.concat([Buffer.of(0x0a, 0xa2, 0xc2, 0x1e), jobs]);
  expect((await rawClient(place.url, place.server.token).call('/waybill.v1.Queues/AddFlow', part)).code).toBe(8);
  const json = { parts: [{ queue: 'jobs', jobs: Array(250_001).fill({}) }] };
  expect((await place.http('POST', '/waybill.v1.Queues/AddFlow', { json })).status).toBe(413);
});

test('a token is held to its pools, elections, permits and checksums', async () => {
  const place = await ServedPlace.start();
  const allow = { join: ['models'], elect: ['jobs/*'], permit: ['download'], checksum: ['key'] };
  const { placement, elections, checksums } = await place.open({ token: await place.tokenFor('gpu', allow) });
  const waybill = await place.open({ token: await place.tokenFor('router', { assign: ['models'] }) });
  await placement.pool('models').join({ id: 'w1' });
  const assignment = await waybill.placement.pool('models').assign('llama');
  await checksums.set('key', 'llama', 'v1', { fence: assignment });
  expect(await elections.try('jobs/cleanup')).toBeDefined();

  const refused = [
    () => placement.join({ id: 'w1' }),
    () => placement.pool('models').setQuotas({}),
    () => elections.try('other'),
    () => checksums.get('other', 'llama'),
    () => waybill.placement.workers(),
    () => waybill.placement.pool('models').join({ id: 'w1' }),
    () => waybill.permits('download').issue(1),
  ];
  for (const call of refused) await expect(call()).rejects.toEqual(denied);
});

test("one token can't act as another's member, or read another's events", async () => {
  const place = await ServedPlace.start();
  const token = await place.tokenFor('other', { join: ['default'], inspect: ['jobs'] });
  const { placement } = place.node;
  await placement.join({ id: 'w1' });
  const assignment = await placement.assign('doc');
  await place.node.queue('jobs').events().ready;
  const [{ memberId, watcher }] = await (await place.connect())(
    'select m.id as memberId, w.id as watcher from members m, watchers w',
  );
  const call = async (method, json) => (await place.http('POST', `/waybill.v1.${method}`, { token, json })).body;

  const member = { pool: 'default', memberId };
  await call('Members/Release', { ...member, keys: [{ key: 'doc', token: assignment.token }] });
  await call('Members/Leave', member);
  expect([await call('Members/AwaitKeys', member), await placement.check(assignment)]).toEqual([
    { changes: [], gone: true },
    true,
  ]);
  expect((await call('Events/AwaitEvents', { queue: 'jobs', watcher, waitMs: 1000 })).code).toBe('LEASE_LOST');
});
