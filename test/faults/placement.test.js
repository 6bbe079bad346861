import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { failure, range } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { startProxy } from '../support/proxy.js';
import { onEachDatabase, ServedPlace } from '../support/targets.js';

const lease = 1000;

/** Milliseconds on the clock that all processes of a machine share. */
const now = () => Number(process.hrtime.bigint()) / 1e6;

/** Owns keys and writes under their tokens, whatever their signals say. It also routes, and now and then releases. */
async function ownAndRoute({ waybill: { placement, checksums }, say, sleep }) {
  const now = () => Number(process.hrtime.bigint()) / 1e6;
  async function onAssign(owned) {
    const { key, token, signal } = owned;
    say('owned', { key, token });
    signal.addEventListener('abort', () => say('aborted', { key, token, at: now() }));
    for (let refused = false; !refused; await sleep(30)) {
      const from = now();
      await checksums.set('key', key, String(token), { fence: owned }).then(
        () => say('wrote', { key, token, from }),
        (error) => {
          refused = error.code === 'FENCED';
          if (refused) say('fenced');
        },
      );
    }
  }
  let me;
  while (!me) me = await placement.join({ id: String(process.pid), onAssign }).catch(() => {});

  for (; ; await sleep(5)) {
    const [key, from] = [`doc-${Math.floor(Math.random() * 12)}`, now()];
    const found = await placement[Math.random() < 0.5 ? 'assign' : 'lookup'](key).catch(() => {});
    if (found) say('saw', { key, token: found.token, pid: Number(found.worker.id), from, at: now() });
    if (Math.random() < 0.1) await me.release(key).catch(() => {});
  }
}

async function workInOrder({ queue, say, sleep }) {
  const now = () => Number(process.hrtime.bigint()) / 1e6;
  const handler = async ({ key }) => {
    const from = now();
    await sleep(Math.random() * 10);
    say('ran', { key, from, at: now() });
    return from;
  };
  queue.work(handler, { concurrency: 4 });
  say('ready');
}

/** Keeps three actors going, while it kills some and pauses others past their lease. Gives all that were started. */
async function torment(place, script, readyEvent) {
  const launch = () => Object.assign(startActor(place, script, { options: { lease } }), { away: [] });
  const alive = range(3).map(launch);
  const all = [...alive];
  for (const round of range(4)) {
    const index = round % alive.length;
    const victim = alive[index];
    await victim.until(readyEvent);
    await sleep(Math.random() * 400);
    victim.kill(round % 2 ? 'SIGSTOP' : 'SIGKILL');
    const from = now();
    if (round % 2 === 0) {
      alive[index] = launch();
      all.push(alive[index]);
    }
    await sleep(1.6 * lease);
    victim.away.push({ from, until: round % 2 ? now() : Infinity });
    victim.kill('SIGCONT');
  }
  await sleep(500);
  for (const actor of alive) actor.kill();
  const exits = await Promise.all(all.map((actor) => actor.exited));
  expect(exits.filter(({ stderr }) => stderr)).toEqual([]);
  const said = (event) => all.flatMap((actor) => actor.said(event).map((detail) => ({ ...detail, actor })));
  return { all, said };
}

onEachDatabase((newPlace) => {
  test('under kills and pauses no stale write is accepted, and no lookup names an expired worker', async () => {
    const { all, said } = await torment(newPlace(), ownAndRoute, 'saw');
    const [sightings, writes] = [said('saw'), said('wrote')];
    /** When a key was first seen to have gone to a later owner. */
    const succeededAt = ({ key, token }) =>
      sightings.reduce(
        (first, seen) => (seen.key === key && seen.token > token ? Math.min(first, seen.at) : first),
        Infinity,
      );
    expect(Math.min(sightings.length, writes.length, 10 * said('fenced').length)).toBeGreaterThan(50);

    expect(writes.filter((write) => write.from > succeededAt(write)).map(({ key, token }) => [key, token])).toEqual([]);
    expect(sightings.filter((seen) => seen.from > succeededAt(seen)).length).toBe(0);
    const owners = new Map(sightings.map(({ key, token, pid }) => [`${key} ${token}`, pid]));
    expect(sightings.filter(({ key, token, pid }) => owners.get(`${key} ${token}`) !== pid).length).toBe(0);

    const awayOf = (pid) => all.find(({ child }) => child.pid === pid).away;
    // The slack is for a beat that was on its way when the signal was sent.
    const expired = ({ pid, from, at }) =>
      awayOf(pid).some((away) => from > away.from + lease + 250 && at < away.until);
    expect(sightings.filter(expired).length).toBe(0);
  });

  // The campaign in torture/ shows the same for a sticky queue.
  test("under kills and pauses each key's outcomes are in order", async () => {
    const place = newPlace();
    const queue = await place.queue({ lease });
    await queue.configure({ loneLosses: 100 });
    await queue.addMany(range(2400).map((data) => ({ data, key: `k${data % 8}` })));
    const { said } = await torment(place, workInOrder, 'ready');
    const finisher = queue.work(now, { concurrency: 8 });
    await queue.drained();
    await finisher.close();

    const jobs = (await Array.fromAsync(queue.list({ state: 'done' }))).sort((a, b) => a.data - b.data);
    expect([jobs.length, jobs.filter((job, n) => job.result <= jobs[n - 8]?.result)]).toEqual([2400, []]);
    const wasPaused = ({ actor, from, at }) => actor.away.some((away) => from < away.until && at > away.from);
    const runs = said('ran').filter(
      (run) => !wasPaused(run) && !run.actor.away.some(({ until }) => Math.abs(run.from - until) < lease),
    );
    runs.sort((a, b) => a.key.localeCompare(b.key) || a.from - b.from);
    expect(runs.length).toBeGreaterThan(100);
    expect(runs.filter((run, n) => run.key === runs[n - 1]?.key && run.from < runs[n - 1].at).length).toBe(0);
  });

  test('a worker that was replaced while it was blocked stays away, even if its successor has left', async () => {
    const place = newPlace();
    const script = async ({ waybill, say, block }) => {
      await waybill.placement.join({ id: 'w1' });
      say('joined');
      block(2000);
    };
    const { placement } = await place.open();
    const old = startActor(place, script);
    await old.until('joined');
    await (await placement.join({ id: 'w1' })).leave();
    expect([await old.until('error'), (await old.exited).code, await placement.workers()]).toEqual(['REPLACED', 0, []]);
  });

  test('a blocked event loop keeps its keys and leads', async () => {
    const script = async ({ waybill, say, block, sleep }) => {
      const signals = [(await waybill.elections.try('boss')).signal];
      const me = await waybill.placement.join({ id: 'w1', onAssign: ({ signal }) => signals.push(signal) });
      const assignment = await waybill.placement.assign('doc');
      await me.keys();
      block(6000);
      await sleep(1000);
      say('kept', [await waybill.placement.check(assignment), ...signals.map(({ aborted }) => !aborted)]);
    };
    expect(await startActor(newPlace(), script, { options: { lease: 4000 } }).until('kept')).toEqual([
      true,
      true,
      true,
    ]);
  });

  test("a worker that is cut off aborts its key's and lead's signals before they can go to another", async () => {
    const place = await ServedPlace.start(newPlace());
    let cut = false;
    const { port } = await startProxy(Number(new URL(place.url).port), () => cut && 'cut');
    const isolated = await Object.create(place, { url: { value: `grpc://127.0.0.1:${port}` } }).open({ lease: 6000 });
    const signals = [(await isolated.elections.try('boss')).signal];
    const me = await isolated.placement.join({ id: 'far', onAssign: ({ signal }) => signals.push(signal) });
    const { placement, elections } = place.node;
    await placement.assign('doc');
    await me.keys();
    await placement.join({ id: 'near' });

    cut = true;
    const elected = elections.campaign('boss').then(() => signals[0].aborted);
    while ((await placement.assign('doc')).worker.id === 'far');
    expect([signals[1].reason, await elected]).toEqual([failure('LEASE_LOST'), true]);

    cut = false;
    await expect.poll(() => placement.workers()).toMatchObject([{ id: 'far', keys: 0 }, { id: 'near' }]);
  });
});
