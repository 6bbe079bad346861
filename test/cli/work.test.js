import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { countsOf, jobsOf, range } from '../support/helpers.js';
import { cli, root, start, startCli } from '../support/processes.js';
import { has, onEachTarget, SqlitePlace, temporaryFolder } from '../support/targets.js';

const workAll = (place, ...command) => cli(place, ['work', 'jobs', '--until-empty', '--', ...command]);

onEachTarget((newPlace) => {
  test('the payload is on stdin and in place of {}, never through a shell, and stdout is the result', async () => {
    const place = newPlace();
    const queue = await place.queue();
    const hostile = '$(echo no); `x` "y" \'z\' *';
    const ids = await queue.addMany(jobsOf([hostile, { a: 1 }]));

    const run = await workAll(place, 'sh', '-c', 'printf "%s|{}|" "$1"; cat', 'sh', '{}');
    expect(run).toMatchObject({ code: 0, stdout: '2 jobs done, 0 dead.\n', stderr: '' });
    expect(await queue.waitForResult(ids[0])).toBe(`${hostile}|{}|${hostile}`);
    expect(await queue.waitForResult(ids[1])).toBe('{"a":1}|{}|{"a":1}');
  });

  test('the exit status decides, and --until-empty exits 1 if a job died', async () => {
    const place = newPlace();
    const queue = await place.queue();
    await queue.configure({ attempts: 2, backoff: { delay: 10 } });
    const [, bad] = await queue.addMany(jobsOf([0, 3]));

    const run = await workAll(place, 'sh', '-c', 'echo "try $WAYBILL_ATTEMPT" >&2; exit $1', 'sh', '{}');
    expect(run).toMatchObject({ code: 1, stdout: expect.stringMatching(/^1 job done, 1 dead/) });
    expect((await queue.get(bad)).error.message).toBe('sh exited with status 3: try 2');
    expect((await workAll(place, 'true')).code).toBe(0);
  });

  test('Ctrl-C finishes running jobs within the grace, and returns the rest with no attempt used', async () => {
    const place = newPlace();
    const queue = await place.queue();
    const ids = await queue.addMany(jobsOf([1, 600, 1]));
    const command = ['sh', '-c', 'echo started >&2; sleep $1', 'sh', '{}'];
    const run = startCli(place, ['work', 'jobs', '--concurrency', '2', '--grace', '3s', '--', ...command], {
      detached: true,
    });
    await expect.poll(() => run.stderr).toBe('started\nstarted\n');

    // A terminal signals the whole process group.
    process.kill(-run.child.pid, 'SIGINT');
    expect((await run.exited).code).toBe(0);
    const jobs = await Promise.all(ids.map((id) => queue.get(id)));
    expect(jobs.map(({ state, attempt }) => `${state} ${attempt}`)).toEqual(['done 1', 'waiting 0', 'waiting 0']);
  });
});

test('a command that does not exist is an error, and uses no attempt', async () => {
  const place = new SqlitePlace();
  const queue = await place.queue();
  const id = await queue.add(1);
  expect(await workAll(place, 'no-such-command')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Can't run/),
  });
  expect(await queue.get(id)).toMatchObject({ state: 'waiting', attempt: 0, errors: [] });
});

test('a timeout ends the command and what it started, even if they ignore SIGTERM', async () => {
  const place = new SqlitePlace();
  const queue = await place.queue();
  const pidFile = join(temporaryFolder(), 'pid');
  await queue.add(pidFile, { timeout: 500, attempts: 1 });

  const run = await workAll(place, 'sh', '-c', 'trap "" TERM; sleep 600 & echo $! > "$1"; wait', 'sh', '{}');
  expect(run).toMatchObject({ code: 1, stderr: expect.stringMatching(/timed out/) });
  const status = `/proc/${readFileSync(pidFile, 'utf8').trim()}/status`;
  await expect.poll(() => existsSync(status) && !/zombie/.test(readFileSync(status, 'utf8'))).toBe(false);
});

test("bytes pass through, and what can't be an argument ends its job alone", async () => {
  const place = new SqlitePlace();
  const queue = await place.queue();
  const bytes = Uint8Array.of(0, 255, 1);
  const id = await queue.add(bytes);
  await workAll(place, 'cat');
  expect(await queue.waitForResult(id)).toStrictEqual(bytes);

  await queue.addMany(jobsOf(['a\0b', 'x'.repeat(3_000_000), 'fine']));
  await workAll(place, 'echo', '{}');
  expect(await countsOf(queue)).toEqual({ done: 2, dead: 2 });
});

test.skipIf(!has.script)('on a terminal it draws a progress bar', async () => {
  const place = new SqlitePlace();
  await (await place.queue()).addMany(jobsOf(range(6)));
  const command = `'${process.execPath}' dist/cli/main.js --url '${place.url}' work jobs --until-empty -- sleep 0.2`;
  const { stdout } = await start('script', ['-qec', command, '/dev/null'], { cwd: root }).exited;
  expect(stdout).toMatch(/█+░+ [1-5]\/6 .*1 running/);
  expect(stdout).toMatch(/6 jobs done/);
});
