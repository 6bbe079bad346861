import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { MiB, noise } from '../support/content.js';
import { aborted, failure, range, untilState } from '../support/helpers.js';
import { monitored } from '../support/monitor.js';
import { onEachDatabase } from '../support/targets.js';

onEachDatabase((emptyPlace) => {
  test('workers are listed with their queues and keys, for as long as they live', async () => {
    const { place, node, clock, ask } = await monitored(emptyPlace());
    const other = await place.behind.open({ clock, lease: '1d' });
    const queue = other.queue('jobs');
    await queue.configure({ sticky: true });
    queue.work(({ signal }) => aborted(signal));
    await untilState(queue, await queue.add(1, { key: 'customer-7' }), 'running');
    await other.placement.pool('models').join({ id: 'w1' });
    const keys = range(250).map((n) => `doc-${n}`);
    await Promise.all(keys.map((key) => node.placement.pool('models').assign(key)));

    const processes = async () => (await ask('ListProcesses')).processes;
    const label = `${hostname()}:${process.pid}`;
    await expect.poll(processes).toMatchObject([{ label, queues: [{ name: 'jobs', running: 1, keys: 1 }] }]);
    const [{ clientId }] = await processes();
    expect(await ask('ListStickyKeys', { queue: 'jobs', clientId })).toEqual({ keys: ['customer-7'] });
    expect((await ask('Survey')).queues).toMatchObject([{ name: 'jobs', processes: 1 }]);

    expect(await ask('ListPools')).toEqual({ pools: ['models'] });
    const first = await ask('ListOwnedKeys', { pool: 'models', worker: 'w1' });
    const second = await ask('ListOwnedKeys', { pool: 'models', worker: 'w1', after: first.next });
    expect([[...first.keys, ...second.keys].sort(), second.next]).toEqual([keys.sort(), undefined]);

    await other.close({ grace: 0 });
    expect([await processes(), await ask('ListPools')]).toEqual([[], { pools: [] }]);
  });

  test('schedules come soonest first, with their next three ticks', async () => {
    const { node, clock, ask } = await monitored(emptyPlace());
    await node.queue('a').schedule('nightly', { cron: '30 2 * * *', timezone: 'Asia/Tokyo' });
    await node.queue('b').schedule('often', { every: '1h' });
    const hours = (await ask('ListTimetable')).entries.map(({ name, nextAt }) => [
      name,
      nextAt.map((at) => (at - clock.now()) / 3_600_000),
    ]);
    expect(hours).toEqual([
      ['often', [1, 2, 3]],
      ['nightly', [17.5, 41.5, 65.5]],
    ]);
  });

  test('blob totals count shared chunks once, and the disk is measured', async () => {
    const { node, ask } = await monitored(emptyPlace());
    const first = await node.blobs.put(noise(1, MiB));
    const second = await node.blobs.put(Buffer.concat([noise(1, MiB), Buffer.alloc(MiB / 8)]));

    const totals = await ask('SumBlobs');
    const uniqueBytes = first.newBytes + second.newBytes;
    expect(totals).toMatchObject({ blobs: 2, bytes: first.size + second.size, uniqueBytes });
    expect(totals.storedBytes).toBeLessThan(uniqueBytes);
    const { disks } = await ask('ListDisks');
    expect(disks.map(({ freeBytes, totalBytes }) => freeBytes > 0 && freeBytes < totalBytes)).toEqual([true]);
  });

  test('a limited token learns nothing of other queues and pools', async () => {
    const { place, node, clock, ask } = await monitored(emptyPlace());
    const token = await place.tokenFor('shop', { inspect: ['ours/*'], assign: ['ours'] });
    const [ours, secret] = [node.queue('ours/a'), node.queue('secret')];
    const hidden = await secret.add('secret', { key: 'secret' });
    const id = await ours.add(1, { after: [hidden] });
    await secret.add('secret', { after: [id] });
    await secret.schedule('secret', { every: '1h' });
    await secret.pause();
    secret.work(() => {});
    await node.placement.pool('secret').join({ id: 'secret' });
    await expect.poll(async () => (await ask('ListProcesses')).processes).toHaveLength(1);
    await clock.advance('10s');

    const asked = (method, request) => ask(method, request, token);
    const none = { jobs: [], more: false };
    expect((await asked('Survey')).queues.map(({ name }) => name)).toEqual(['ours/a']);
    expect((await asked('ReadHistory', { span: '15m' })).points.at(-1).backlog).toBe(1);
    expect((await asked('ReadHistory', { span: '15m', queue: 'secret' })).points.at(-1).backlog).toBe(0);
    expect(await asked('LocateJob', { id: hidden })).toEqual({});
    expect(await asked('ListRelatives', { queue: 'ours/a', id })).toEqual(none);
    expect(await asked('ListRelatives', { queue: 'ours/a', id, dependants: true })).toEqual(none);
    expect(await asked('ListRelatives', { queue: 'ours/a', id: hidden, dependants: true })).toEqual(none);
    expect(await asked('ListTimetable')).toEqual({ entries: [], more: false });
    expect([await asked('ListProcesses'), await asked('ListPools')]).toEqual([{ processes: [] }, { pools: [] }]);
    for (const [method, request] of [
      ['SearchJobs', { queue: 'secret', state: 'waiting', take: 1 }],
      ['ListOwnedKeys', { pool: 'secret', worker: 'secret' }],
      ['ListDisks'],
      ['SumBlobs'],
    ]) {
      await expect(asked(method, request), method).rejects.toEqual(failure('PERMISSION_DENIED'));
    }
  });
});
