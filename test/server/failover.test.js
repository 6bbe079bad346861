import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { open } from '../../dist/index.js';
import { countsOf, range } from '../support/helpers.js';
import { freePort } from '../support/ports.js';
import { startActor, startServer } from '../support/processes.js';
import { startProxy } from '../support/proxy.js';
import { has, onEachDatabase, PostgresPlace, ServedPlace } from '../support/targets.js';

/** Adds and works without pause. `finish` checks that every add was acknowledged, stored once and done. */
async function startLoad(url, token, options) {
  const waybill = await open(url, { token, onError() {}, ...options });
  onTestFinished(() => waybill.close({ grace: 0 }));
  const queue = waybill.queue('jobs');
  const acknowledged = [];
  let worked = 0;
  let going = true;
  queue.work(() => void worked++, { concurrency: 8 });
  const adding = range(8).map(async () => {
    while (going) acknowledged.push(await sleep(2).then(() => queue.add(1)));
  });

  return {
    async progress() {
      const target = acknowledged.length + 100;
      await expect.poll(() => Math.min(acknowledged.length, worked)).toBeGreaterThan(target);
    },
    async finish() {
      going = false;
      await Promise.all(adding);
      await queue.drained();
      expect((await Array.fromAsync(queue.list({ state: 'done' }))).map(({ id }) => id).sort()).toEqual(
        acknowledged.sort(),
      );
      expect(await countsOf(queue)).toEqual({ done: acknowledged.length });
    },
  };
}

onEachDatabase((newPlace) => {
  test('a server killed under load loses nothing, and its clients go on by themselves', async () => {
    const place = newPlace();
    const args = ['--grpc', String(await freePort()), '--http', 'off'];
    let server = await startServer(place, args);
    const load = await startLoad(server.grpcUrl, server.token);

    for (const signal of ['SIGKILL', 'SIGTERM', 'SIGKILL']) {
      await load.progress();
      server.kill(signal);
      await server.exited;
      server = await startServer(place, args);
    }
    await load.progress();
    await load.finish();
  });
});

describe.skipIf(!has.postgres)('two servers on one PostgreSQL', () => {
  test.each(['SIGKILL', 'SIGSTOP'])('a client that knows both carries on when one gets %s', async (signal) => {
    const place = new PostgresPlace();
    const [first, second] = [await startServer(place), await startServer(place)];
    const load = await startLoad(`${first.grpcUrl},${second.grpcUrl}`, second.token, { lease: 3000 });
    await load.progress();
    first.kill(signal);
    await load.progress();
    await load.finish();
  });
});

test('adds and claims whose replies are cut off are stored once and strand nothing', async () => {
  const place = await ServedPlace.start();
  let cutting = false;
  let replies = 0;
  let cuts = 0;
  const proxy = await startProxy(new URL(place.url).port, (_, direction) => {
    if (cutting && direction === 'down' && ++replies % 40 === 0 && ++cuts) return 'cut';
  });
  const load = await startLoad(`grpc://127.0.0.1:${proxy.port}`, place.server.token);
  cutting = true;
  await expect.poll(() => cuts).toBeGreaterThan(5);
  cutting = false;
  await load.finish();
});

test("a remote worker's heartbeat goes on while its handler blocks the event loop", async () => {
  const place = await ServedPlace.start();
  const queue = place.node.queue('jobs');
  const id = await queue.add(1);
  const script = ({ queue, say, block }) => queue.work(() => say('started') && block(5000) && 'blocker');
  await startActor(place, script, { options: { lease: 2000 } }).until('started');
  queue.work(() => 'rival');
  expect(await queue.waitForResult(id)).toBe('blocker');
});
