import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PermanentError } from '../../dist/index.js';
import { countsOf, jobsOf, range } from '../support/helpers.js';
import { cli } from '../support/processes.js';
import { onEachTarget, SqlitePlace } from '../support/targets.js';

const json = async (place, ...args) => JSON.parse((await cli(place, [...args, '--json'])).stdout);

/** Makes a dead job of each text, with that text as its error. */
async function withDeadJobs(place, texts) {
  const queue = await place.queue();
  const ids = await queue.addMany(jobsOf(texts));
  const worker = queue.work((job) => Promise.reject(new PermanentError(job.data)));
  await queue.drained();
  await worker.close();
  return { queue, ids };
}

onEachTarget((newPlace) => {
  test('stats, list and show tell what is stored', async () => {
    const place = newPlace();
    const { queue, ids } = await withDeadJobs(place, ['no such user']);
    await queue.addMany(jobsOf(range(1200)));
    await cli(place, ['pause', 'jobs']);

    expect((await cli(place, ['stats'])).stdout).toBe(
      'queue          delayed  waiting  running  done  dead  cancelled\n' +
        'jobs (paused)        0    1,200        0     0     1          0\n',
    );
    expect(await json(place, 'stats', 'jobs')).toMatchObject({ paused: true, counts: { waiting: 1200 } });
    expect(await json(place, 'jobs', 'list', 'jobs')).toHaveLength(1201);
    expect(await json(place, 'jobs', 'list', 'jobs', '--state', 'done')).toEqual([]);
    expect((await cli(place, ['jobs', 'list', 'jobs', '--state', 'dead'])).stdout).toMatch(/dead +1 +"no such user"/);
    expect((await cli(place, ['jobs', 'show', 'jobs', ids[0]])).stdout).toMatch(
      /Attempt 1 failed.*\n.*no such user\n +at /,
    );
  });

  test('retry, cancel and purge work singly and by state', async () => {
    const place = newPlace();
    const { queue, ids } = await withDeadJobs(place, ['a', 'b', 'c']);

    expect((await cli(place, ['jobs', 'retry', 'jobs', ids[0]])).stdout).toBe('Retried 1 job.\n');
    expect(await cli(place, ['jobs', 'retry', 'jobs', ids[0]])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/it is waiting/),
    });
    expect(await json(place, 'jobs', 'cancel', 'jobs', '--state', 'waiting')).toEqual({ changed: 1 });
    expect(await json(place, 'jobs', 'purge', 'jobs', '--state', 'dead')).toEqual({ changed: 2 });
    expect((await cli(place, ['jobs', 'purge', 'jobs'])).code).toBe(2);
    expect(await countsOf(queue)).toEqual({ cancelled: 1 });
  });
});

test("stored text can't send control codes to the terminal", async () => {
  const place = new SqlitePlace();
  const text = '\x1b[2J\x9b31m\x07\r\u202e';
  const { ids } = await withDeadJobs(place, [text]);
  for (const args of [
    ['list', 'jobs'],
    ['show', 'jobs', ids[0]],
  ]) {
    const { stdout } = await cli(place, ['jobs', ...args]);
    expect(stdout).toContain('\\u001b[2J');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect((await json(place, 'jobs', 'show', 'jobs', ids[0])).data).toBe(text);
});

test('a command that only reads creates no folder', async () => {
  const place = new SqlitePlace();
  expect(await cli(place, ['stats'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/no Waybill data/) });
  expect(existsSync(place.url)).toBe(false);
});
