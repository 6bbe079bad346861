import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { countsOf, failure, jobsOf, range, untilState } from '../support/helpers.js';
import { startPostgres } from '../support/postgres-server.js';
import { has, PostgresPlace } from '../support/targets.js';

async function ownServer(settings) {
  const server = await startPostgres(settings);
  onTestFinished(server.remove);
  return { server, place: new PostgresPlace(server.url) };
}

test.skipIf(!has.postgres).each(['fast', 'immediate'])('workers, waits and adds survive a %s restart', async (mode) => {
  const { server, place } = await ownServer();
  const lease = 2000;
  const [producer, consumer] = [await place.queue({ lease }), await place.queue({ lease })];
  const finish = Promise.withResolvers();
  const runs = [];
  consumer.work((job) => runs.push(job.data) && finish.promise, { concurrency: 2 });
  const first = await producer.add('before');
  await untilState(producer, first, 'running');
  const result = producer.waitForResult(first);

  await server.stop(mode);
  finish.resolve('finished while down');
  const adding = producer.add('during');
  await sleep(1.5 * lease);
  await server.start();

  expect(await result).toBe('finished while down');
  await producer.waitForResult(await adding);
  expect(runs).toEqual(['before', 'during']);
  expect(new Set(place.errors.map(({ code }) => code))).toEqual(new Set(['UNAVAILABLE']));
});

test.skipIf(!has.postgres)('an outage past busyTimeout fails an add, and close still returns', async () => {
  const { server, place } = await ownServer();
  const waybill = await place.open({ busyTimeout: 300 });
  waybill.queue('jobs').work(() => {});
  await server.stop();

  await expect(waybill.queue('jobs').add(1)).rejects.toEqual(failure('UNAVAILABLE', /can't be reached/));
  await waybill.close({ grace: 100 });
});

test.skipIf(!has.postgres)('acknowledged jobs survive a crash of a server set not to sync commits', async () => {
  const { server, place } = await ownServer({ synchronous_commit: 'off', wal_writer_delay: '10s' });
  const queue = await place.queue();
  await queue.addMany(jobsOf(range(3)));
  await server.stop('immediate');
  await server.start();
  expect(await countsOf(queue)).toEqual({ waiting: 3 });
});
