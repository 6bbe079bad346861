import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { countsOf, jobsOf, range } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { has, onEachDatabase, PostgresPlace, SqlitePlace } from '../support/targets.js';

async function addAndWork({ queue, say, sleep }) {
  const handler = async (job) => {
    await sleep(Math.random() * 10);
    const result = `${process.pid} ${Math.random()}`;
    say('ran', [job.id, result]);
    return result;
  };
  queue.work(handler, { concurrency: 16 });
  for (;;) {
    const ids = await Promise.all([queue.add(1), queue.addMany([{ data: 2 }, { data: 3, delay: 20 }])]);
    say('added', ids.flat());
    const early = await queue.get(ids[0]);
    if (early.state === 'done') say('accepted', [early.id, early.result]);
    queue.waitForResult(ids[0]).then((result) => say('accepted', [ids[0], result]));
    await sleep(10);
  }
}

onEachDatabase((newPlace) => {
  test('under random kills every acknowledged job ends done, with one accepted result', async () => {
    const place = newPlace();
    const options = { lease: 1000 };
    const launch = () => startActor(place, addAndWork, { options });
    const alive = range(3).map(launch);
    const all = [...alive];

    for (const _ of range(6)) {
      const victim = Math.floor(Math.random() * alive.length);
      await alive[victim].until('ran');
      await sleep(Math.random() * 300);
      alive[victim].kill();
      alive[victim] = launch();
      all.push(alive[victim]);
    }
    for (const actor of alive) actor.kill();
    const exits = await Promise.all(all.map((actor) => actor.exited));

    const queue = await place.queue(options);
    queue.work(() => 'finisher', { concurrency: 64 });
    await expect.poll(async () => Object.keys(await countsOf(queue))).toEqual(['done']);

    const said = (event) => all.flatMap((actor) => actor.said(event));
    const jobs = new Map((await Array.fromAsync(queue.list())).map((job) => [job.id, job]));
    const produced = new Set(said('ran').map(String));
    const acknowledged = said('added').flat();
    expect(acknowledged.length).toBeGreaterThan(50);
    expect(acknowledged.filter((id) => jobs.get(id)?.state !== 'done')).toEqual([]);
    expect(said('accepted').filter(([id, result]) => jobs.get(id).result !== result)).toEqual([]);
    expect(
      [...jobs.values()].filter(({ id, result }) => result !== 'finisher' && !produced.has(`${id},${result}`)),
    ).toEqual([]);
    expect([...jobs.values()].filter(({ attempt }) => attempt !== 1)).toEqual([]);
    expect(await countsOf(queue)).toEqual({ done: jobs.size });
    expect(exits.filter(({ signal, stderr }) => signal !== 'SIGKILL' || stderr)).toEqual([]);
    expect(said('error').filter((code) => code !== 'LEASE_LOST')).toEqual([]);
  }, 120_000);

  test('a job that kills its process ends dead with that reason, and its neighbours do not', async () => {
    const place = newPlace();
    const options = { lease: 600 };
    const waybill = await place.open(options);
    const [queue, other] = [waybill.queue('jobs'), waybill.queue('other')];
    const ids = await queue.addMany(jobsOf([1, 2, 'poison', 3]));
    await other.addMany(jobsOf([4, 5]));

    const script = ({ waybill, say, sleep }) => {
      let running = 0;
      const handler = async ({ data }) => {
        running++;
        await sleep(data === 'poison' ? 100 : 300);
        if (data === 'poison') {
          say('killing', running);
          process.kill(process.pid, 'SIGKILL');
        }
        running--;
      };
      for (const name of ['jobs', 'other']) waybill.queue(name).work(handler, { concurrency: 4 });
    };
    const company = [];
    while ((await queue.get(ids[2])).state !== 'dead') {
      const actor = startActor(place, script, { options });
      await actor.exited;
      company.push(...actor.said('killing'));
      await expect.poll(async () => (await queue.counts()).running + (await other.counts()).running).toBe(0);
    }
    for (const each of [queue, other]) each.work(() => {});
    await Promise.all([queue.drained(), other.drained()]);

    expect(company.map((running) => (running > 1 ? 'together' : 'alone')).join()).toBe(
      'together,together,alone,alone,alone',
    );
    expect((await queue.get(ids[2])).error).toMatchObject({
      code: 'WORKER_LOST',
      message: expect.stringMatching(/died/),
    });
    expect([await countsOf(queue), await countsOf(other)]).toEqual([{ done: 3, dead: 1 }, { done: 2 }]);
  });

  test('the number of lone losses is a setting, and a long job does not stall others for a suspect', async () => {
    const place = newPlace();
    const options = { lease: 600 };
    const waybill = await place.open(options);
    const [queue, other] = [waybill.queue('jobs'), waybill.queue('other')];
    await queue.configure({ loneLosses: 1 });
    const id = await queue.add('poison');
    const crash = async () => {
      await startActor(place, ({ queue }) => queue.work(() => process.kill(process.pid, 'SIGKILL')), { options })
        .exited;
      await expect.poll(async () => (await queue.counts()).running).toBe(0);
    };
    await crash();
    await crash();

    await other.add('endless');
    other.work((job) => (job.data === 'endless' ? new Promise(() => {}) : 'ran'), { concurrency: 2 });
    await expect.poll(async () => (await other.counts()).running).toBe(1);
    const worker = queue.work(() => 'ran beside another');
    await sleep(300);
    expect(await other.waitForResult(await other.add('short'))).toBe('ran');
    await worker.close();

    await crash();
    expect(await queue.get(id)).toMatchObject({ state: 'dead', error: { code: 'WORKER_LOST' } });
  });
});

// It only waits, so both databases are tried at once.
test("with default settings a killed worker's job runs elsewhere within 15 s, with no attempt used", async () => {
  async function attemptAfterKill(place) {
    const queue = await place.queue();
    const id = await queue.add(1, { attempts: 1 });
    const actor = startActor(place, ({ queue, say }) => queue.work(() => new Promise(() => say('started'))));
    await actor.until('started');

    actor.kill();
    queue.work((job) => job.attempt);
    return queue.waitForResult(id, { timeout: '15s' });
  }
  const places = has.postgres ? [new SqlitePlace(), new PostgresPlace()] : [new SqlitePlace()];
  expect(await Promise.all(places.map(attemptAfterKill))).toEqual(places.map(() => 1));
});
