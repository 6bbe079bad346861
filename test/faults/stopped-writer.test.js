import { expect, test } from 'vitest';
import { countsOf, failure } from '../support/helpers.js';
import { root, start, startActor } from '../support/processes.js';
import { has, PostgresPlace, SqlitePlace } from '../support/targets.js';

/** Starts a process that stops itself inside a write, with every job locked. */
async function stopInsideWrite(place, options) {
  const source = `
    import { sql } from 'kysely';
    import { connect } from './dist/db/connect.js';
    import { resolveOpen } from './dist/open-options.js';
    const { engine } = resolveOpen(${JSON.stringify(place.url)}, ${JSON.stringify({ ...place.options, ...options })});
    const db = await connect(engine.target, { busyTimeoutMs: 1000, report() {} });
    const lockAll = { compile: ({ builder }) => builder.updateTable('jobs').set({ rank: sql\`rank\` }).compile() };
    await db.write(async (tx) => {
      await tx.all(lockAll, {});
      console.log('inside');
      process.kill(process.pid, 'SIGSTOP');
    }).then(() => console.log('committed'), (error) => console.log(error.code));
    await db.close();`;
  const writer = start(process.execPath, ['--input-type=module', '-e', source], { cwd: root });
  await expect.poll(() => writer.stdout + writer.stderr).toBe('inside\n');
  return writer;
}

test('on SQLite, a process stopped inside a write makes others wait, then fail with a named error', async () => {
  const place = new SqlitePlace();
  const [impatient, patient] = [await place.queue({ busyTimeout: 300 }), await place.queue()];
  const writer = await stopInsideWrite(place);

  const waiting = patient.add(1);
  const error = await impatient.add(2).catch((thrown) => thrown);
  expect(error).toEqual(failure('DATABASE_LOCKED', /Another process .* stopped/));
  expect(error.message).not.toMatch(/SQLITE_BUSY/);
  expect(await countsOf(impatient)).toEqual({});

  writer.kill('SIGCONT');
  await waiting;
  expect(await countsOf(impatient)).toEqual({ waiting: 1 });
});

test.skipIf(!has.postgres)('on PostgreSQL, a process stopped inside a write is timed out', async () => {
  const place = new PostgresPlace();
  const queue = await place.queue();
  const id = await queue.add(1);
  const writer = await stopInsideWrite(place, { lease: 2000 });

  queue.work(() => 'ran');
  expect(await queue.waitForResult(id)).toBe('ran');
  writer.kill('SIGCONT');
  expect((await writer.exited).stdout).toBe('inside\nUNAVAILABLE\n');
});

test('process.exit() is clean while the engine waits for a lock', async () => {
  const place = new SqlitePlace();
  await place.open();
  await place.stall();
  const script = async ({ queue, sleep }) => {
    queue.work(() => {});
    queue.add(1);
    await sleep(20);
    process.exit(7);
  };
  for (let run = 0; run < 10; run++)
    expect(await startActor(place, script).exited).toMatchObject({ code: 7, stderr: '' });
});
