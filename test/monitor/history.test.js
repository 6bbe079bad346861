import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { jobsOf, range } from '../support/helpers.js';
import { monitored, workOff } from '../support/monitor.js';
import { onEachDatabase } from '../support/targets.js';

const total = (points, name) => points.reduce((sum, point) => sum + point[name], 0);

onEachDatabase((emptyPlace) => {
  /** `record` lets one step pass, and waits until `history` has followed the counts to `marks`. */
  async function recorded() {
    const watched = await monitored(emptyPlace());
    const sql = await watched.place.connect();
    const marks = async () => {
      const [row] = await sql('select sum(done) as done, sum(backlog) as backlog from history_marks');
      return { done: Number(row.done), backlog: Number(row.backlog) };
    };
    async function record(expected, by = '10s') {
      await watched.clock.advance(by);
      await expect.poll(marks).toEqual(expected);
    }
    return { ...watched, sql, record };
  }

  test('throughput, backlog and wait time are kept step by step, and survive a restart', async () => {
    const { node, ask, record, restart } = await recorded();
    const queue = node.queue('jobs');
    await queue.addMany(jobsOf(range(10)));
    await node.queue('other').add(1);
    await record({ done: 0, backlog: 11 });
    await workOff(queue, ({ data }) => (data < 2 ? Promise.reject(new PermanentError('no')) : undefined));
    await record({ done: 8, backlog: 1 });
    await queue.purge({ state: 'done' });
    await queue.add('not recorded yet');
    await restart();

    const { stepMs, points } = await ask('ReadHistory', { queue: 'jobs', span: '15m' });
    expect([stepMs, points.length]).toEqual([10_000, 90]);
    expect(points.slice(-4).map(({ at: _, ...point }) => point)).toEqual([
      { done: 0, dead: 0, backlog: 0 },
      { done: 0, dead: 0, backlog: 10 },
      { done: 8, dead: 2, backlog: 0, meanWaitMs: 10_000, maxWaitMs: 10_000 },
      { done: 0, dead: 0, backlog: 1 },
    ]);
    for (const span of ['2h', '24h', '14d']) {
      const { points } = await ask('ReadHistory', { span });
      expect(points.at(-1), span).toMatchObject({ done: 8, dead: 2, backlog: 2, maxWaitMs: 10_000 });
    }
  });

  test('two engines count each job once, and old steps are dropped', async () => {
    const { place, node, clock, ask, sql, record } = await recorded();
    await place.behind.open({ clock });
    for (const round of [1, 2, 3]) {
      await node.queue('jobs').addMany(jobsOf(range(5)));
      await workOff(node.queue('jobs'));
      await record({ done: 5 * round, backlog: 0 }, '20m');
    }
    expect(total((await ask('ReadHistory', { span: '2h' })).points, 'done')).toBe(15);
    expect(await sql('select at from history where step_ms = 10000')).toHaveLength(1);
  });

  test('an idle node writes no history', async () => {
    const { node, clock, sql, record } = await recorded();
    await node.queue('jobs').add(1);
    await record({ done: 0, backlog: 1 });
    for (const _ of range(3)) await clock.advance('10s');
    await node.queue('jobs').add(2);
    await record({ done: 0, backlog: 2 });
    expect(await sql('select at from history where step_ms = 10000')).toHaveLength(2);
  });
});
