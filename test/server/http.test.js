import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { servedMethods } from '../../dist/engine/services.js';
import { countsOf, jobsOf, range, untilState } from '../support/helpers.js';
import { onEachDatabase, ServedPlace } from '../support/targets.js';

const base = '/v1/queues/jobs';

onEachDatabase((newPlace) => {
  async function served() {
    const place = await ServedPlace.start(newPlace());
    const post = (path, options) => place.http('POST', base + path, options);
    const claim = async (query = '') => (await post(`/claim?${query}`)).body.jobs;
    return { place, post, claim, queue: place.node.queue('jobs') };
  }

  test('a job is added, claimed by a long poll, completed and read', async () => {
    const { place, post } = await served();
    const polling = post('/claim');
    const added = await post('/jobs?priority=2', { body: '{"id":12345678901234567890}' });
    const { id } = added.body;
    expect(added.status).toBe(201);
    expect((await polling).text).toBe(
      `{"jobs":[{"id":"${id}","token":1,"attempt":1,"data":{"id":12345678901234567890}}]}`,
    );

    expect((await place.http('GET', `${base}/jobs/${id}?wait=20`)).body.state).toBe('running');
    const reading = place.http('GET', `${base}/jobs/${id}?wait=30s`);
    expect((await post(`/jobs/${id}/complete?token=2`)).status).toBe(409);
    expect((await post(`/jobs/${id}/complete?token=1`, { json: { ok: true } })).status).toBe(200);
    expect((await reading).body).toMatchObject({ id, state: 'done', priority: 2, result: { ok: true } });
    expect((await place.http('GET', `${base}/jobs/${randomUUID()}`)).status).toBe(404);
  });

  test('a failure uses an attempt, and a permanent one ends the job', async () => {
    const { post, claim, queue } = await served();
    const { id } = (await post('/jobs?backoff=1', { json: 1 })).body;
    await post(`/jobs/${id}/fail?token=${(await claim())[0].token}`, { body: 'plain words' });
    await post(`/jobs/${id}/fail?token=${(await claim())[0].token}&permanent=true`, { json: { message: 'gone' } });
    expect(await queue.get(id)).toMatchObject({
      state: 'dead',
      errors: [{ message: 'plain words' }, { message: 'gone' }],
    });
  });

  test('each job has its own deadline, which can be extended and uses no attempt', async () => {
    const { post, claim, queue } = await served();
    const [kept, lost] = await queue.addMany(jobsOf([1, 2]));
    await claim('max=2&lease=1s');
    expect((await post(`/jobs/${kept}/extend?token=1&lease=1m`)).status).toBe(200);

    expect(await claim('max=2')).toMatchObject([{ id: lost, token: 2, attempt: 1 }]);
    expect((await post(`/jobs/${lost}/extend?token=1`)).status).toBe(409);
    expect((await post(`/jobs/${lost}/complete?token=1`)).status).toBe(409);
    expect((await post(`/jobs/${kept}/complete?token=1`)).status).toBe(200);
  });

  test('a job that keeps missing its deadline is handed out alone, and ends dead', async () => {
    const { claim, queue } = await served();
    const [id] = await queue.addMany(jobsOf([1, 2]));
    const sizes = [];
    for (const _ of range(5)) {
      sizes.push((await claim('max=2&lease=20')).length);
      await expect.poll(async () => (await queue.counts()).running).toBe(0);
    }
    expect(sizes).toEqual([2, 2, 1, 1, 1]);
    expect(await queue.get(id)).toMatchObject({ state: 'dead', error: { code: 'WORKER_LOST' } });
  });

  test("a worker with no heartbeat can't settle the job of one that has", async () => {
    const { post, queue } = await served();
    const id = await queue.add(1);
    queue.work(() => new Promise(() => {}));
    await untilState(queue, id, 'running');
    expect((await post(`/jobs/${id}/complete?token=1`)).status).toBe(409);
  });

  test('Idempotency-Key adds once for each token, even in a race', async () => {
    const { place, post, queue } = await served();
    const add = async (token) =>
      (await post('/jobs', { token, json: 1, headers: { 'idempotency-key': 'order-7' } })).body.id;
    const ids = new Set(await Promise.all(range(20).map(() => add())));
    expect(ids.size).toBe(1);
    expect(ids.has(await add(await place.tokenFor('other', { add: ['jobs'] })))).toBe(false);
    expect(await countsOf(queue)).toEqual({ waiting: 2 });
  });

  test('a client that hangs up during a long poll takes no job with it', async () => {
    const { post, claim, queue } = await served();
    for (const _ of range(5)) {
      await post('/claim?lease=1h', { signal: AbortSignal.timeout(50) }).catch(() => {});
      await sleep(50);
      const id = await queue.add(1);
      expect(await claim('wait=5s')).toMatchObject([{ id, attempt: 1 }]);
    }
  });

  test('metrics give depth, age, rates and times', async () => {
    const { place, queue } = await served();
    await queue.addMany(jobsOf(range(3)));
    const worker = queue.work(() => sleep(30));
    await queue.drained();
    await worker.close();
    await queue.purge({ state: 'done' });
    await queue.waitForResult((await Promise.all([queue.add(1), queue.work(() => sleep(30))]))[0]);
    const idle = place.node.queue('a "quoted" name');
    await idle.add(1, { priority: -1 });
    await sleep(200);
    await idle.add(2);

    const { text } = await place.http('GET', '/metrics');
    const value = (series) =>
      Number(
        text
          .split('\n')
          .find((line) => line.startsWith(`${series} `))
          ?.split(' ')
          .at(-1),
      );
    expect(value('waybill_jobs{queue="jobs",state="done"}')).toBe(1);
    expect(value('waybill_jobs_entered_total{queue="jobs",state="done"}')).toBe(4);
    expect(value('waybill_oldest_waiting_seconds{queue="a \\"quoted\\" name"}')).toBeGreaterThanOrEqual(0.19);
    expect(value('waybill_job_run_seconds_sum{queue="jobs"}')).toBeGreaterThanOrEqual(0.025);
    expect(value('waybill_job_wait_seconds_count{queue="jobs"}')).toBe(1);
    const token = await place.tokenFor('narrow', { inspect: ['jobs'] });
    expect((await place.http('GET', '/metrics', { token })).status).toBe(403);
  });
});

test("a body's type decides what the payload is, and a queue's name may hold a slash", async () => {
  const place = await ServedPlace.start();
  const sent = [
    ['application/x-www-form-urlencoded', '\ufeff{"a":1}\r\n', { a: 1 }],
    ['text/plain', '{"a":1}', '{"a":1}'],
    ['image/png', Uint8Array.of(0, 255), Uint8Array.of(0, 255)],
  ];
  for (const [type, body, data] of sent) {
    const { id } = (await place.http('POST', '/v1/queues/a%2Fb/jobs', { body, headers: { 'content-type': type } }))
      .body;
    expect((await place.node.queue('a/b').get(id)).data).toStrictEqual(data);
  }
  expect((await place.http('POST', '/v1/queues/a%2Fb/claim?max=3')).body.jobs[2].dataBase64).toBe('AP8=');
});

test('a body may come in chunks', async () => {
  const place = await ServedPlace.start();
  const body = Readable.from(['[1,', '2]'].map((text) => Buffer.from(text)));
  const { id } = (await place.http('POST', `${base}/jobs`, { body, duplex: 'half' })).body;
  expect((await place.node.queue('jobs').get(id)).data).toEqual([1, 2]);
});

test('the gateway speaks JSON, and the OpenAPI document covers every route', async () => {
  const place = await ServedPlace.start();
  const jobs = [{ id: randomUUID(), bytes: 'AP8=', settings: { attempts: 2 } }];
  expect((await place.http('POST', '/waybill.v1.Queues/Add', { json: { queue: 'jobs', jobs } })).status).toBe(200);
  const { body } = await place.http('POST', '/waybill.v1.Queues/List', { json: { queue: 'jobs', state: 'waiting' } });
  expect(body).toMatchObject({ jobs: [{ id: jobs[0].id, attempt: 0, data: { bytes: 'AP8=' } }], next: [] });

  const { paths } = (await place.http('GET', '/openapi.json', { token: '' })).body;
  const expected = servedMethods
    .filter(({ name }) => name !== 'Connect')
    .map(({ parent, name }) => `/${parent.typeName}/${name}`);
  expect(Object.keys(paths)).toEqual(expect.arrayContaining([...expected, '/v1/queues/{queue}/jobs']));
});

test('it is healthy while it runs, and ready while it reaches its database', async () => {
  const place = await ServedPlace.start();
  const statuses = () =>
    Promise.all(['/healthz', '/readyz'].map(async (path) => (await place.http('GET', path, { token: '' })).status));
  expect(await statuses()).toEqual([200, 200]);
  await place.node.close();
  expect(await statuses()).toEqual([200, 503]);
});
