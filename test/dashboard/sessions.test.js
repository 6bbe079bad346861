import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failure } from '../support/helpers.js';
import { monitored } from '../support/monitor.js';
import { startServer } from '../support/processes.js';
import { mountSmallDisk } from '../support/small-disk.js';
import { has, ServedPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

const secretOf = (link) => link.split('/').at(-1);

/** Sends what the dashboard's page would. */
function post({ httpUrl }, path, json = {}, headers = {}) {
  return fetch(`${httpUrl}/dashboard/${path}`, {
    method: 'POST',
    headers: { 'content-type': 'application/vnd.waybill+json', ...headers },
    body: JSON.stringify(json),
  });
}

/** Gives the way to post with the new session's cookie. */
async function signIn(server, given) {
  const response = await post(server, 'sign-in', given ?? { link: secretOf(await server.signInLink()) });
  expect(response.status).toBe(200);
  const [cookie] = response.headers.get('set-cookie').split(';');
  return Object.assign((path, json, headers) => post(server, path, json, { cookie, ...headers }), { cookie });
}

test('`waybill serve` prints a link that signs in once, with a cookie that scripts and other sites never see', async () => {
  const server = await startServer(new SqlitePlace());
  expect(server.dashboard).toMatch(new RegExp(`^${server.httpUrl}/dashboard/#/sign-in/wbp_`));
  const tries = await Promise.all([1, 2].map(() => post(server, 'sign-in', { link: secretOf(server.dashboard) })));
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401]);
  expect(tries.find(({ ok }) => ok).headers.get('set-cookie')).toMatch(/=wbp_[\w-]+; .*HttpOnly; SameSite=Strict$/);

  const behindTls = { origin: 'https://ops.example.com', 'sec-fetch-site': 'same-origin' };
  const secure = await post(server, 'sign-in', { token: server.token }, behindTls);
  expect(secure.headers.get('set-cookie')).toMatch(/; Secure$/);
});

test('a link lasts 15 minutes, and a session until 12 hours have passed, its token goes, or it signs out', async () => {
  const { place, clock, node } = await monitored();
  const { server } = place;
  const stale = secretOf(await server.signInLink());
  const token = await place.tokenFor('viewer', { inspect: ['**'] });
  const sessions = [await signIn(server), await signIn(server), await signIn(server, { token })];
  const statuses = () =>
    Promise.all(sessions.map(async (send) => (await send('api/waybill.v1.Monitor/Survey')).status));

  await clock.advance('16m');
  expect((await post(server, 'sign-in', { link: stale })).status).toBe(401);
  expect(await statuses()).toEqual([200, 200, 200]);
  await sessions[1]('sign-out');
  await node.tokens.revoke('viewer');
  expect(await statuses()).toEqual([200, 401, 401]);
  await clock.advance('12h');
  expect(await statuses()).toEqual([401, 401, 401]);
  await expect(server.signInLink({ token })).rejects.toEqual(failure('UNAUTHENTICATED'));
});

test('a link made with no token ends with the admin token, and an unset token does not give every right', async () => {
  const { server, node } = (await monitored()).place;
  await expect(server.signInLink({ token: undefined })).rejects.toEqual(failure('INVALID_ARGUMENT', /undefined/));

  for (const change of [
    () => node.tokens.rotate('admin'),
    () => node.tokens.revoke('admin'),
    () => node.tokens.create({ name: 'admin', admin: true }),
  ]) {
    const [send, link] = [await signIn(server), secretOf(await server.signInLink())];
    expect((await send('whoami')).status).toBe(200);
    await change();
    expect([(await send('whoami')).status, (await post(server, 'sign-in', { link })).status]).toEqual([401, 401]);
  }
});

test.skipIf(!has.mount)('on a full disk a token or a new link signs in, and signing out drops the cookie', async () => {
  const disk = temporaryFolder();
  const freeSpace = mountSmallDisk(disk);
  const { server, connect } = (await monitored(new SqlitePlace(join(disk, 'data')))).place;
  const [stored, storedLink] = [await signIn(server), secretOf(await server.signInLink())];
  // Or small writes would still find room in the log.
  await (await connect())('pragma wal_checkpoint(truncate)');
  expect(() => writeFileSync(join(disk, 'rest'), Buffer.alloc(4 * 1024 * 1024))).toThrow(/ENOSPC/);

  const link = secretOf(await server.signInLink());
  const [byToken, byLink] = [await signIn(server, { token: server.token }), await signIn(server, { link })];
  expect(await (await byToken('api/waybill.v1.Monitor/ListDisks')).json()).toMatchObject({ disks: [{ freeBytes: 0 }] });
  expect((await post(server, 'sign-in', { link })).status).toBe(401);
  expect((await (await post(server, 'sign-in', { link: storedLink })).json()).message).toMatch(/full.*with a token/);
  for (const send of [stored, byLink]) expect((await send('sign-out')).headers.get('set-cookie')).toMatch(/Max-Age=0/);

  freeSpace();
  expect([(await byToken('whoami')).status, (await byLink('whoami')).status]).toEqual([200, 401]);
});

test.skipIf(!has.mount).each([100, 50_000])('jobs of %i bytes that fill the disk can be purged', async (bytes) => {
  const disk = temporaryFolder();
  mountSmallDisk(disk);
  const { server, node } = (await monitored(new SqlitePlace(join(disk, 'data')))).place;
  const queue = node.queue('jobs');
  const jobs = Array(Math.ceil(5000 / bytes)).fill({ data: 'x'.repeat(bytes) });
  let added = 0;
  const fill = async () => {
    for (;;) added += (await queue.addMany(jobs)).length;
  };
  await expect(fill()).rejects.toEqual(failure('DISK_FULL'));

  const send = await signIn(server, { token: server.token });
  const purged = await send('api/waybill.v1.Queues/Purge', { queue: 'jobs', state: 'waiting' });
  expect(await purged.json()).toEqual({ changed: added });
  expect(await queue.addMany(jobs)).toHaveLength(jobs.length);
});

test('a change from another site, or from a form, is refused even with the cookie', async () => {
  const { server, node } = (await monitored()).place;
  const send = await signIn(server);
  await node.queue('jobs').add(1);
  const purge = (headers) => send('api/waybill.v1.Queues/Purge', { queue: 'jobs', state: 'waiting' }, headers);

  for (const headers of [
    { 'sec-fetch-site': 'same-site' },
    { 'sec-fetch-site': 'cross-site' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'content-type': 'text/plain' },
  ]) {
    expect((await purge(headers)).status, JSON.stringify(headers)).toBe(403);
    expect((await post(server, 'sign-in', { token: server.token }, headers)).status).toBe(403);
  }
  expect(await (await purge({ origin: server.httpUrl })).json()).toEqual({ changed: 1 });
});

test("a session has only its token's rights, can't make tokens, and can't be forged with a permit", async () => {
  const { place } = await monitored();
  const { server } = place;
  const viewer = await signIn(server, { token: await place.tokenFor('viewer', { inspect: ['**'] }) });
  expect((await viewer('api/waybill.v1.Queues/Purge', { queue: 'jobs', state: 'dead' })).status).toBe(403);

  const admin = await signIn(server);
  expect((await admin('api/waybill.v1.Tokens/Create', { name: 'heir', admin: true })).status).toBe(404);
  const outside = await place.http('POST', '/waybill.v1.Tokens/List', { token: '', headers: { cookie: admin.cookie } });
  expect(outside.status).toBe(401);

  const token = await place.tokenFor('issuer', { permit: ['**'] });
  for (const name of ['#session', '#sign-in']) {
    const json = { name, json: '""', ttlMs: 60_000 };
    expect((await place.http('POST', '/waybill.v1.Permits/Issue', { token, json })).status).toBe(400);
  }
  for (const bad of [{}, { token: '' }, { link: '' }]) expect((await post(server, 'sign-in', bad)).status).toBe(401);
  for (const bad of [null, { token: 7 }]) expect((await post(server, 'sign-in', bad)).status).toBe(400);
});

test('the page comes with a strict policy, serves only its own files, and can be turned off', async () => {
  const { place } = await monitored();
  const { url, headers } = await fetch(place.server.httpUrl);
  expect(url).toBe(`${place.server.httpUrl}/dashboard/`);
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';.*ancestors 'none'/);
  expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|data:/);
  expect((await place.http('GET', '/dashboard/assets/..%2F..%2Findex.js')).status).toBe(404);

  const without = await ServedPlace.start(undefined, { dashboard: false }, { thread: false });
  expect([(await without.http('GET', '/dashboard/')).status, await without.server.signInLink()]).toEqual([
    404,
    undefined,
  ]);
});
