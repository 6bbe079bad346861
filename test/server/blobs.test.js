import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { flipBit, insert, KiB, MiB, noise, packsOf, sha256, tablesInUse } from '../support/content.js';
import { failure, range } from '../support/helpers.js';
import { startProxy } from '../support/proxy.js';
import { onEachDatabase, ServedPlace } from '../support/targets.js';

const unknown = failure('NOT_FOUND');
const octets = { 'content-type': 'application/octet-stream' };

async function site(place, name, allow = { add: ['jobs'] }) {
  const token = await place.tokenFor(name, allow);
  return Object.assign(await place.open({ token }), { token });
}

onEachDatabase((newPlace) => {
  test('a token learns nothing of content that it may not read, and removes only its own reference', async () => {
    const place = await ServedPlace.start(newPlace());
    const [one, other] = [await site(place, 'one'), await site(place, 'other')];
    for (const bytes of [noise(1, KiB), noise(2, MiB)]) {
      const { id } = await one.blobs.put(bytes, { name: 'secret' });
      const [chunk] = await Array.fromAsync(one.blobs.chunks(id));
      const seen = [
        other.blobs.stat(id),
        other.blobs.stat('secret'),
        other.blobs.locate(chunk.id),
        Array.fromAsync(other.blobs.list()),
      ];
      expect(await Promise.all(seen)).toEqual([undefined, undefined, undefined, []]);
      const claims = [
        () => other.blobs.bytes(id),
        () => other.blobs.put({ id }),
        () => other.blobs.delete(id),
        () => Array.fromAsync(other.blobs.chunks(id)),
        () => other.queue('jobs').add(1, { files: { f: { id } } }),
      ];
      for (const claim of claims) await expect(claim()).rejects.toEqual(unknown);

      await sleep(5);
      expect(await other.blobs.put(bytes)).toEqual({ id, size: bytes.length, newBytes: bytes.length });
      const [mine, theirs] = [await other.blobs.stat(id), await one.blobs.stat(id)];
      expect([mine.names, mine.accessedAt, mine.createdAt > theirs.referencedAt]).toEqual([[], undefined, true]);
      await other.blobs.delete(id);
      await place.node.blobs.gc();
      expect(sha256(await one.blobs.bytes('secret'))).toBe(sha256(bytes));
    }

    const older = noise(3, MiB);
    await one.blobs.put(older);
    const twins = [
      await other.blobs.put(insert(older, MiB, '!')),
      await other.blobs.put(older),
      await other.blobs.put(insert(older, MiB, '?')),
    ];
    const [shared] = await Array.fromAsync(other.blobs.chunks(twins[0].id));
    expect((await Array.fromAsync(other.blobs.holders(shared.id))).map(({ blobId }) => blobId)).toEqual(
      twins.map(({ id }) => id).sort(),
    );

    const denied = failure('PERMISSION_DENIED');
    await expect(one.blobs.gc()).rejects.toEqual(denied);
    await expect(one.blobs.delete('secret', { everyone: true })).rejects.toEqual(denied);
    const { id } = await one.blobs.stat('secret');
    expect([await place.node.blobs.delete(id), await place.node.blobs.delete(id, { everyone: true })]).toEqual([
      false,
      true,
    ]);
    expect(await one.blobs.stat(id)).toBeUndefined();
  });

  test("a job's files are for its owner and for those who may see its queue", async () => {
    const place = await ServedPlace.start(newPlace());
    const [owner, worker] = [await site(place, 'owner'), await site(place, 'worker', { work: ['j$*'] })];
    const strangers = [await site(place, 'adder'), await site(place, 'elsewhere', { work: ['other'] })];
    const bytes = noise(1, MiB);
    const id = await owner.queue('jobs').add(1, { files: { scan: bytes } });
    worker.queue('jobs').work(async ({ files, attach }) => {
      const edited = insert(await files.scan.bytes(), 10, 'seen');
      await attach('result', edited);
      return (await worker.blobs.put(insert(bytes, 10, 'kept'))).newBytes;
    });
    expect(await owner.queue('jobs').waitForResult(id)).toBeLessThan(300 * KiB);
    const { result } = (await owner.queue('jobs').get(id)).files;
    expect(await result.bytes()).toHaveLength(MiB + 4);
    for (const { blobs } of strangers) await expect(blobs.bytes(result.id)).rejects.toEqual(unknown);
  });

  test('listing a hash proves nothing, and bytes must match theirs', async () => {
    const place = await ServedPlace.start(newPlace());
    const secret = Buffer.from('the secret');
    const { id } = await place.node.blobs.put(secret);
    const token = await place.tokenFor('guesser', { add: ['jobs'] });
    const call = async (method, json) =>
      (await place.http('POST', `/waybill.v1.Blobs/${method}`, { token, json })).body;
    const chunk = { id: sha256(secret), size: secret.length };

    const [upload, second] = [randomUUID(), randomUUID()];
    expect(await call('Offer', { upload, chunks: [chunk] })).toEqual({ lacking: [chunk.id] });
    await call('Offer', { upload, offset: chunk.size, chunks: [chunk] });
    for (const _ of range(2))
      expect(await call('Offer', { upload: second, chunks: [chunk] })).toEqual({ lacking: [chunk.id] });
    expect(await call('Finish', { upload: second, id })).toMatchObject({ code: 'EXPIRED' });
    expect(await call('Finish', { upload: randomUUID(), id })).toMatchObject({ code: 'EXPIRED' });
    expect(await call('Offer', { upload, offset: 3, chunks: [chunk] })).toMatchObject({ code: 'INVALID_ARGUMENT' });

    const parcel = { chunks: [{ ...chunk, length: chunk.size }], data: btoa('a bad copy') };
    expect(await call('Supply', { upload: second, parcel })).toMatchObject({ code: 'INVALID_PAYLOAD' });
    expect(await call('PutSmall', { blobs: [{ chunks: 1 }], parcel })).toMatchObject({ code: 'INVALID_PAYLOAD' });
    const sealed = { ...parcel, chunks: [{ ...parcel.chunks[0], seal: sha256(`${chunk.id}a bad copy`) }] };
    expect(await call('Supply', { upload: second, parcel: sealed })).toMatchObject({ code: 'INVALID_PAYLOAD' });
    expect(await call('Read', { blob: id, length: 10, first: true })).toMatchObject({ code: 'NOT_FOUND' });
    expect(await place.node.blobs.bytes(id)).toEqual(secret);
  });
});

test('a put sends only what the server lacks, and one that was cut resumes', async () => {
  const place = await ServedPlace.start();
  let sent = 0;
  let offline = false;
  const { port } = await startProxy(new URL(place.url).port, (chunk, direction) => {
    if (direction === 'up') sent += chunk.length;
    return offline ? 'cut' : undefined;
  });
  const token = await place.tokenFor('site', { add: ['jobs'] });
  place.url = `grpc://127.0.0.1:${port}`;
  const bytes = noise(1, 20 * MiB);
  const sql = await place.connect();
  async function* thenOffline() {
    yield bytes.subarray(0, 17 * MiB);
    await expect
      .poll(async () => (await sql('select sum(size) as size from chunks'))[0].size)
      .toBeGreaterThan(15 * MiB);
    offline = true;
  }
  const first = await place.open({ token, busyTimeout: 2000 });
  await expect(first.blobs.put(thenOffline())).rejects.toEqual(failure('UNAVAILABLE'));

  [offline, sent] = [false, 0];
  const { blobs } = await place.open({ token });
  const { id } = await blobs.put(bytes);
  expect(sent).toBeLessThan(5 * MiB);
  sent = 0;
  await blobs.put(insert(bytes, 5 * MiB, 'more'));
  expect(sent).toBeLessThan(500 * KiB);
  expect(sha256(await blobs.bytes(id))).toBe(sha256(bytes));
});

test('HTTP takes a body of any size and type, and serves it only as a download', async () => {
  const place = await ServedPlace.start();
  const bytes = noise(1, 17 * MiB);
  const put = await place.http('PUT', '/v1/blobs/scans%2Fa%22%0D%0A.html', {
    body: bytes,
    headers: { 'content-type': 'text/html' },
  });
  const { id } = put.body;
  expect(put).toMatchObject({ status: 201, body: { size: 17 * MiB, newBytes: 17 * MiB } });
  const get = (blob, headers, method = 'GET') =>
    fetch(`${place.server.httpUrl}/v1/blobs/${blob}`, {
      method,
      headers: { authorization: `Bearer ${place.server.token}`, ...headers },
    });

  const whole = await get('scans%2Fa%22%0D%0A.html');
  expect(sha256(Buffer.from(await whole.arrayBuffer()))).toBe(sha256(bytes));
  expect(Object.fromEntries(whole.headers)).toMatchObject({
    etag: `"${id}"`,
    'content-length': `${17 * MiB}`,
    'content-type': 'application/octet-stream',
    'content-disposition': "attachment; filename*=UTF-8''a%22%0D%0A.html",
    'x-content-type-options': 'nosniff',
  });
  for (const [range, start, end] of [
    ['10-19', 10, 19],
    ['-5', 17 * MiB - 5, 17 * MiB - 1],
    [`${16 * MiB}-`, 16 * MiB, 17 * MiB - 1],
  ]) {
    const part = await get(id, { range: `bytes=${range}`, 'if-range': `"${id}"` });
    expect([part.status, part.headers.get('content-range')]).toEqual([206, `bytes ${start}-${end}/${17 * MiB}`]);
    expect(sha256(Buffer.from(await part.arrayBuffer()))).toBe(sha256(bytes.subarray(start, end + 1)));
  }
  expect((await get(id, { range: `bytes=${17 * MiB}-` })).status).toBe(416);
  expect((await get(id, { 'if-none-match': `W/"${id}"` })).status).toBe(304);
  const stale = await get(id, { range: 'bytes=0-1', 'if-range': '"other"' }, 'HEAD');
  expect([stale.status, stale.headers.get('content-length')]).toEqual([200, `${17 * MiB}`]);

  expect(
    (await place.http('PUT', '/v1/blobs/part', { body: 'x', headers: { 'content-range': 'bytes 5-5/6' } })).status,
  ).toBe(400);
  const empty = await place.http('PUT', '/v1/blobs');
  expect(await place.http('GET', `/v1/blobs/${empty.body.id}`)).toMatchObject({ status: 200, text: '' });
  expect((await place.http('GET', '/v1/blobs')).body.blobs).toHaveLength(2);
  const token = await place.tokenFor('reader', { inspect: ['jobs'] });
  expect((await place.http('GET', `/v1/blobs/${id}`, { token })).status).toBe(404);
  expect((await place.http('PUT', '/v1/blobs', { token, body: 'x' })).status).toBe(403);

  for (const pack of packsOf(place)) flipBit(pack, 0);
  expect(await place.http('GET', `/v1/blobs/${id}`)).toMatchObject({ status: 500, body: { code: 'DAMAGED' } });
  expect((await place.http('DELETE', `/v1/blobs/${id}`)).body).toEqual({ removed: true });
});

test('over HTTP a job takes files and its worker attaches more', async () => {
  const place = await ServedPlace.start();
  const { id: blob } = (await place.http('PUT', '/v1/blobs', { body: 'scan', headers: octets })).body;
  const { id } = (await place.http('POST', `/v1/queues/jobs/jobs?file=a=b=${blob}&file=c=${blob}`, { json: 1 })).body;
  const [job] = (await place.http('POST', '/v1/queues/jobs/claim')).body.jobs;
  expect(job.files).toEqual({ 'a=b': { id: blob, size: 4 }, c: { id: blob, size: 4 } });

  const attach = (name, token) =>
    place.http('PUT', `/v1/queues/jobs/jobs/${id}/files/${name}?token=${token}`, { body: 'thumb' });
  const replies = [
    await attach('thumb', job.token),
    await attach('stale', job.token + 1),
    await attach('..%2Fx', job.token),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 409, 400]);
  expect(Object.keys((await place.http('GET', `/v1/queues/jobs/jobs/${id}`)).body.files).sort()).toEqual([
    'a=b',
    'c',
    'thumb',
  ]);
  expect((await place.http('POST', `/v1/queues/jobs/jobs?file=..%2Fx=${blob}`, { json: 1 })).status).toBe(400);
});

test('an upload may outlast requestTimeout while it keeps coming, and one that stalls leaves nothing', async () => {
  const place = await ServedPlace.start(undefined, { requestTimeout: 2000 });
  async function* slowly(pauses) {
    for (const [n, pauseMs] of pauses.entries()) yield await sleep(pauseMs, noise(n, (9 * MiB) / pauses.length));
  }
  const put = (pauses) => place.http('PUT', '/v1/blobs', { body: slowly(pauses), duplex: 'half' });
  const [steady, stalled] = await Promise.all([
    put(range(12).map(() => 200)),
    put([0, 4000]).catch(() => ({ status: 408 })),
  ]);
  expect([steady.status, stalled.status]).toEqual([201, 408]);
  await place.node.blobs.delete(steady.body.id);
  await expect.poll(() => place.node.blobs.gc().then(() => packsOf(place))).toEqual([]);
  expect(await tablesInUse(place)).toEqual([]);
});
