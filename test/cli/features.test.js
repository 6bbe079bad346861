import { expect, test } from 'vitest';
import { countsOf } from '../support/helpers.js';
import { cli, startCli } from '../support/processes.js';
import { onEachTarget } from '../support/targets.js';

const json = async (place, ...args) => JSON.parse((await cli(place, [...args, '--json'])).stdout);

onEachTarget((newPlace) => {
  test('with --dedupe, running a batch again skips what is done', async () => {
    const place = newPlace();
    const queue = await place.queue();
    await queue.configure({ keep: { done: 0 } });
    const add = async (input) => (await cli(place, ['add', 'jobs', '--dedupe'], input)).stdout;
    expect(await add('{"n":1}\n{"n":2}\n{"n":1}\n')).toBe('Added 2 jobs to jobs, and skipped 1 repeat.\n');
    const worker = queue.work(() => {});
    await expect.poll(() => countsOf(queue)).toEqual({});
    await worker.close();

    expect(await add('\ufeff{ "n": 1 }\r\n{"n":2}\r\n{"n":3}')).toBe('Added 1 job to jobs, and skipped 2 repeats.\n');
    expect(await cli(place, ['add', 'jobs', '--dedupe', 'one-id'], '1\n2\n')).toMatchObject({ code: 2 });
  });

  test("add takes a key, inputs and debounce, and work passes on a job's key and inputs", async () => {
    const place = newPlace();
    const queue = await place.queue();
    const debounced = ['--debounce', 'save', '--delay', '1h'];
    const { id } = await json(place, 'add', 'jobs', '"old"', ...debounced);
    expect(await json(place, 'add', 'jobs', '"new"', ...debounced)).toEqual({ id });
    const last = await json(place, 'add', 'jobs', '"last"', '--after', id, '--key', '007', '--start-by', '1h');
    await queue.retry(id);

    const script = 'cat; printf " %s " "$WAYBILL_KEY"; test -z "$WAYBILL_INPUTS" || cat "$WAYBILL_INPUTS"';
    expect(await cli(place, ['work', 'jobs', '--until-empty', '--', 'sh', '-c', script])).toMatchObject({ code: 0 });
    expect(await queue.waitForResult(last.id)).toBe('last 007 ["new  "]');
  });

  test('schedules are set, listed and removed', async () => {
    const place = newPlace();
    await cli(place, ['schedules', 'set', 'jobs', 'poll', '{"n":1}', '--every', '90m', '--no-overlap']);
    expect(await json(place, 'schedules', 'list', 'jobs')).toMatchObject([
      { name: 'poll', data: { n: 1 }, overlap: false },
    ]);
    expect((await cli(place, ['schedules', 'list', 'jobs'])).stdout).toMatch(/^poll +every 90m +20/m);
    expect(await cli(place, ['schedules', 'set', 'jobs', 'bad', '--cron', '* *'])).toMatchObject({ code: 2 });
    const remove = async () => (await cli(place, ['schedules', 'rm', 'jobs', 'poll'])).code;
    expect([await remove(), await remove()]).toEqual([0, 1]);
  });

  test('configure sets limits, and events shows what follows', async () => {
    const place = newPlace();
    const queue = await place.queue();
    await cli(place, ['configure', 'jobs', '{"rateLimit":{"max":1,"per":"1h"}}']);
    const watching = startCli(place, ['events', 'jobs']);
    await expect.poll(async () => (await queue.add(1)) && watching.stdout).toMatch(/ waiting\n.* waiting\n/);
    queue.work((job) => job.log('\x1b[31mred'));

    await expect.poll(() => watching.stdout).toMatch(/ done\n/);
    watching.kill('SIGINT');
    const { code, stdout } = await watching.exited;
    const [, id] = /(\S+) +done\n/.exec(stdout);
    expect([code, (await queue.counts()).done]).toEqual([0, 1]);
    expect((await cli(place, ['jobs', 'show', 'jobs', id])).stdout).toMatch(/Log:\n\S+ {2}\\u001b\[31mred/);
  });

  test('workers lists the members of a pool', async () => {
    const place = newPlace();
    const { placement } = await place.open();
    await placement.join({ id: 'w1', url: 'http://w1', capacity: 5, labels: { gpu: 'a100' } });
    await placement.assign('doc');
    expect((await cli(place, ['workers'])).stdout).toBe(
      'id  url        group    deployment  keys  load  labels\nw1  http://w1  default              1/5      0  gpu=a100\n',
    );
    expect(await json(place, 'workers', '--pool', 'models')).toEqual([]);
  });
});
