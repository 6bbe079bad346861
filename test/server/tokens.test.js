import { readFileSync, statSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { clientServices, servedMethods, streamsRequests } from '../../dist/engine/services.js';
import { authorizerOf } from '../../dist/server/authorize.js';
import { field, rawClient } from '../support/grpc.js';
import { countsOf, failure } from '../support/helpers.js';
import { onEachDatabase, ServedPlace } from '../support/targets.js';

const denied = failure('PERMISSION_DENIED');
const nameFields = ['queue', 'pool', 'name', 'family', 'topic'];
const pathOf = (method) => `/${method.parent.typeName}/${method.name}`;

onEachDatabase((newPlace) => {
  test('the first start makes an admin token that only its owner can read, and later starts keep it', async () => {
    const place = await ServedPlace.start(newPlace());
    const { token, tokenFile } = place.server;
    expect([readFileSync(tokenFile, 'utf8').trim(), statSync(tokenFile).mode & 0o777]).toEqual([token, 0o600]);
    await place.restart();
    expect(place.server.token).toBe(token);

    await place.node.tokens.revoke('admin');
    await place.restart();
    expect(place.server.token).toMatch(/^wb_/);
    await expect(place.open({ token })).rejects.toEqual(failure('UNAUTHENTICATED'));
  });

  test('tokens are stored hashed, and rotation keeps the name and its jobs', async () => {
    const place = await ServedPlace.start(newPlace());
    const { tokens } = await place.open();
    const { token } = await tokens.create({ name: 'shop-7', allow: { add: ['jobs', '**/*'] } });
    const before = await place.queue({ token });
    const id = await before.add(1);

    expect(JSON.stringify(await (await place.connect())('select * from tokens'))).not.toContain(token.slice(3));
    expect(await tokens.list()).toMatchObject([{ name: 'admin', admin: true }, { allow: { add: ['jobs', '*/**'] } }]);
    const rotated = await tokens.rotate('shop-7');
    await expect(before.get(id)).rejects.toEqual(failure('UNAUTHENTICATED'));
    expect(await (await place.queue({ token: rotated.token })).get(id)).toMatchObject({ id });

    await expect(tokens.create({ name: 'shop-7', admin: true })).rejects.toEqual(failure('ALREADY_EXISTS'));
    await expect(tokens.create({ name: 'idle' })).rejects.toEqual(failure('INVALID_ARGUMENT', /must allow/));
    await expect(tokens.create({ name: 'x', allow: { add: ['a*'] } })).rejects.toEqual(failure('INVALID_ARGUMENT'));
    await expect(tokens.revoke('nobody')).rejects.toEqual(failure('NOT_FOUND'));
  });

  test('revoking ends open waits and streams, on every server', async () => {
    const behind = newPlace();
    const [place, other] = [await ServedPlace.start(behind), await ServedPlace.start(behind)];
    const token = await place.tokenFor('worker', { add: ['jobs'], work: ['jobs'] });
    const queue = await place.queue({ token });
    const waiting = queue.waitForResult(await queue.add(1, { delay: '1h' })).catch((error) => error);
    const polling = place.http('POST', '/v1/queues/jobs/claim?wait=1m', { token });
    const stream = rawClient(place.url, token).stream('/waybill.v1.Work/WatchHeld');
    stream.end(Buffer.alloc(0));
    const streaming = Array.fromAsync(stream).catch((error) => error);
    await queue.counts();

    await other.node.tokens.revoke('worker');
    await expect(queue.add(2)).rejects.toEqual(failure('UNAUTHENTICATED'));
    expect([await waiting, (await polling).status, (await streaming).code]).toEqual([
      failure('UNAUTHENTICATED'),
      401,
      16,
    ]);
  });
});

test('a token is held to its actions and names', async () => {
  const place = await ServedPlace.start();
  const allow = { add: ['scans/*'], work: ['commands/shop-7'], inspect: ['reports/**'] };
  const waybill = await place.open({ token: await place.tokenFor('shop-7', allow) });
  for (const name of ['commands/shop-7', 'commands/shop-8', 'reports']) await place.node.queue(name).add(1);

  await waybill.queue('scans/a').add(1);
  for (const name of ['scans', 'scans/a/b', 'scans/@hidden', 'commands/shop-7']) {
    await expect(waybill.queue(name).add(1)).rejects.toEqual(denied);
  }
  for (const call of ['pause', 'counts', 'drained'])
    await expect(waybill.queue('scans/a')[call]()).rejects.toEqual(denied);
  await expect(waybill.queue('reports').purge({ state: 'waiting' })).rejects.toEqual(denied);
  await expect(waybill.tokens.create({ name: 'more', admin: true })).rejects.toEqual(denied);
  expect((await waybill.queues()).map(({ name }) => name)).toEqual(['commands/shop-7', 'reports']);

  for (const name of ['commands/shop-7', 'commands/shop-8']) waybill.queue(name).work(() => {});
  await waybill.queue('commands/shop-7').drained();
  await expect.poll(() => place.errors).toEqual([denied]);
  expect(await countsOf(place.node.queue('commands/shop-8'))).toEqual({ waiting: 1 });
});

test('a token that may only add sees only its own jobs', async () => {
  const place = await ServedPlace.start();
  const queueOf = async (name) => place.queue({ token: await place.tokenFor(name, { add: ['jobs'] }) });
  const [mine, theirs] = [await queueOf('mine'), await queueOf('theirs')];
  const id = await theirs.add('secret');

  expect(await mine.get(id)).toBeUndefined();
  for (const call of ['waitForResult', 'cancel']) await expect(mine[call](id)).rejects.toEqual(failure('NOT_FOUND'));
  await expect(mine.cancel({ state: 'waiting' })).rejects.toEqual(denied);
  await expect(Array.fromAsync(mine.list())).rejects.toEqual(denied);
  expect(await theirs.cancel(id)).toBe(true);
});

test("one token can't use another's heartbeat, or pass off a job id as its own", async () => {
  const place = await ServedPlace.start();
  const token = await place.tokenFor('other', { add: ['jobs'], work: ['jobs'] });
  const id = await place.node.queue('jobs').add(1);
  const { clientId } = (await place.http('POST', '/waybill.v1.Heartbeats/Beat', { json: { leaseMs: 60_000 } })).body;

  const claim = await place.http('POST', '/waybill.v1.Work/Exchange', {
    token,
    json: { queue: 'jobs', clientId, take: 1 },
  });
  expect(claim.body.code).toBe('LEASE_LOST');
  const add = await place.http('POST', '/waybill.v1.Queues/Add', {
    token,
    json: { queue: 'jobs', jobs: [{ id, json: '2' }] },
  });
  expect(add.body.message).toMatch(/belongs to another job/);
  expect(await place.node.queue('jobs').get(id)).toMatchObject({ state: 'waiting', data: 1 });
});

test('every method in the descriptors is refused without a token, or without a permission', async () => {
  const place = await ServedPlace.start();
  const token = await place.tokenFor('bystander', { checksum: ['elsewhere'] });
  const methods = Object.values(clientServices).flatMap((service) => service.methods);
  expect(methods.length).toBeGreaterThan(servedMethods.length);

  for (const method of methods) {
    const path = pathOf(method);
    const named = Object.fromEntries(nameFields.filter((name) => method.input.field[name]).map((name) => [name, 'a']));
    const asAdmin = () => authorizerOf(method)({ name: 'admin', admin: true }, named);
    if (!servedMethods.includes(method)) {
      expect(asAdmin, path).toThrow(failure('PERMISSION_DENIED', /declares no permission/));
      expect((await place.http('POST', path)).status, path).toBe(404);
      continue;
    }
    expect(asAdmin(), path).toEqual({ name: 'admin' });
    expect((await rawClient(place.url).call(path, Buffer.alloc(0))).code, path).toBe(16);
    if (streamsRequests(method)) {
      expect((await rawClient(place.url, token).call(path, Buffer.alloc(0))).code, path).toBe(7);
      continue;
    }
    expect((await place.http('POST', path, { token: 'wrong' })).status, path).toBe(401);
    expect((await place.http('POST', path, { token, json: named })).status, path).toBe(
      method.name === 'Identify' ? 200 : 403,
    );
  }
});

test('a request begun before its token was revoked is refused when it is finished', async () => {
  const place = await ServedPlace.start();
  const { token } = await place.node.tokens.create({ name: 'former', admin: true });
  const stream = rawClient(place.url, token).stream('/waybill.v1.Tokens/Create');
  const replies = Array.fromAsync(stream).catch((error) => error);
  const body = new PassThrough();
  body.write('{');
  const posting = place.http('POST', '/waybill.v1.Tokens/Create', { token, body, duplex: 'half' });
  await (await place.open({ token })).queues();

  await place.node.tokens.revoke('former');
  stream.end(Buffer.concat([field(1, 'heir'), Buffer.of(16, 1)]));
  body.end('"name":"heir","admin":true}');
  expect([(await replies).code, (await posting).status]).toEqual([16, 401]);
});
