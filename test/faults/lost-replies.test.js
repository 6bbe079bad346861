import { describe, expect, inject, test } from 'vitest';
import { ChunkThreads } from '../../dist/blobs/threads/chunk-threads.js';
import { openBackend } from '../../dist/engine/backend.js';
import { WaybillError } from '../../dist/index.js';
import { resolveOpen } from '../../dist/open-options.js';
import { systemClock } from '../../dist/support/clock.js';
import { Waybill } from '../../dist/waybill.js';
import { countsOf, failure, jobsOf, range } from '../support/helpers.js';
import { inline, meter, startHub } from '../support/nodes.js';
import { startProxy } from '../support/proxy.js';
import { has, onEachDatabase, PostgresPlace } from '../support/targets.js';

/** Opens `place` with `tamper` between the client and a real engine. */
async function openTampered(place, tamper) {
  // With so long a lease, no heartbeat's review or eviction can be what frees a job.
  const { engine, presence } = resolveOpen(place.url, { ...place.options, lease: '1h', thread: false });
  const backend = await openBackend(engine, { report() {} });
  tamper(backend.services);
  return new Waybill(
    { ...backend, target: engine.target, chunkThreads: new ChunkThreads(false) },
    presence,
    systemClock,
    () => {},
  );
}

onEachDatabase((newPlace) => {
  test('claims and outcomes whose replies are lost strand nothing and run nothing twice', async () => {
    let lostClaims = 0;
    const waybill = await openTampered(newPlace(), ({ work }) => {
      const { exchange } = work;
      let calls = 0;
      work.exchange = async (request, call) => {
        const response = await exchange(request, call);
        if (calls++ % 3 !== 0) return response;
        lostClaims += response.jobs.length;
        throw new WaybillError('UNAVAILABLE', 'The reply was lost.');
      };
    });
    const queue = waybill.queue('jobs');
    await queue.addMany(jobsOf(range(300)));
    const runs = [];
    queue.work((job) => void runs.push([job.data, job.attempt]), { concurrency: 8 });
    await queue.drained();
    await waybill.close();

    expect(lostClaims).toBeGreaterThan(0);
    expect(runs.toSorted(([a], [b]) => a - b)).toEqual(range(300).map((n) => [n, 1]));
  });

  test('an add that is sent again is stored once', async () => {
    const waybill = await openTampered(newPlace(), ({ queues }) => {
      const { add } = queues;
      queues.add = async ({ queue, jobs }) => {
        await add({ queue, jobs: jobs.slice(1) });
        return (await Promise.all([add({ queue, jobs }), add({ queue, jobs })]))[0];
      };
    });
    const queue = waybill.queue('jobs');
    await queue.addMany(jobsOf([1, 'x'.repeat(5000), 3]));
    expect(await countsOf(queue)).toEqual({ waiting: 3 });
    expect(await Array.fromAsync(queue.list())).toHaveLength(3);
    await waybill.close();
  });
});

describe.skipIf(!has.postgres)('on PostgreSQL, through a proxy', () => {
  async function placeBehind(inspect) {
    const url = new URL(inject('postgresUrl'));
    url.port = (await startProxy(url.port, inspect)).port;
    return new PostgresPlace(url.href);
  }

  test('connections cut just after a commit lose and double nothing', async () => {
    let cutting = false;
    let commits = 0;
    const place = await placeBehind((chunk, direction) => {
      if (cutting && direction === 'down' && chunk.includes('COMMIT') && ++commits % 5 === 0) return 'cut';
    });
    const queue = await place.queue();
    const runs = [];
    cutting = true;
    queue.work((job) => void runs.push(job.data), { concurrency: 4 });
    for (const n of range(60)) await queue.add(n);
    await queue.drained();

    expect(runs.toSorted((a, b) => a - b)).toEqual(range(60));
    expect(await countsOf(queue)).toEqual({ done: 60 });
    expect(place.errors.map(({ code }) => code)).toContain('UNAVAILABLE');
  });

  test('a server that goes silent fails a call after busyTimeout, and does not hold up close', async () => {
    let silent = false;
    const place = await placeBehind(() => silent && 'drop');
    const waybill = await place.open({ busyTimeout: 1000 });
    waybill.queue('jobs').work(() => {});
    await waybill.queue('jobs').drained();
    silent = true;

    await expect(waybill.queue('jobs').add(1)).rejects.toEqual(failure('UNAVAILABLE'));
    await waybill.close({ grace: 0 });
  }, 20_000);

  test('a missed notification only delays', async () => {
    let dropped = 0;
    const place = await placeBehind((chunk, direction) => {
      if (direction !== 'down' || chunk[0] !== 'A'.charCodeAt(0) || chunk.length > 1 + chunk.readInt32BE(1)) return;
      dropped++;
      return 'drop';
    });
    const [producer, consumer] = [await place.queue(), await place.queue()];
    consumer.work((job) => job.data);
    for (const n of range(2)) expect(await producer.waitForResult(await producer.add(n))).toBe(n);
    expect(dropped).toBeGreaterThan(0);
  });
});

test('a fenced write whose reply is lost is not called refused once its token has gone stale', async () => {
  const hub = await startHub();
  let weather;
  const way = await meter(hub, (_, direction) => weather?.(direction));
  const { state } = await Object.create(hub, { url: { value: way.url } }).open(inline);
  const fence = await hub.node.elections.try('boss');
  await state.get('key');

  weather = (direction) => (direction === 'down' ? 'drop' : undefined);
  const put = state.put('key', 'stored', { fence }).catch((error) => error);
  await expect.poll(() => hub.node.state.get('key')).toBe('stored');
  await fence.resign();
  weather = undefined;
  way.cutAll();

  expect(await put).toEqual(failure('UNAVAILABLE', /may have been stored/));
  await expect(state.put('key', 'late', { fence })).rejects.toEqual(failure('FENCED'));
});
