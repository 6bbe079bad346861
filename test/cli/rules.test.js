import { readdirSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { allCommands, flagsOf, runInline } from '../support/commands.js';
import { has, PostgresPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

// What holds for every command. Each is run as the first example in its own help has it, so a new one is covered too.

const commands = [...allCommands()];
const leaves = commands.filter(({ isGroup, name }) => !isGroup || name === 'links');
const makers = ['add', 'work', 'configure', 'schedules set', 'blobs put', 'state put', 'serve', 'tokens create'];
const hostile = 'a\x1b[2J\x07\r\x7f\u009b31m\u202ez';

async function exampleOf({ words }) {
  const { stdout } = await runInline([...words, '--help']);
  const [, line] = /\nExamples:\n {2}waybill (.*)/.exec(stdout) ?? [];
  return [...(line ?? '').matchAll(/'([^']*)'|(\S+)/g)].map(([, quoted, plain]) => quoted ?? plain);
}

function inEmptyFolder() {
  const before = process.cwd();
  process.chdir(temporaryFolder());
  onTestFinished(() => process.chdir(before));
}

test('every command has an example of itself in its help, and exits 2 on a wrong option', async () => {
  expect(leaves.length).toBeGreaterThan(30);
  for (const command of commands) {
    const example = await exampleOf(command);
    expect(example.length, command.name).toBeGreaterThan(0);
    expect(example.slice(0, command.words.length)).toEqual(command.words);
    expect(await runInline(['--no-such-option', ...example]), command.name).toMatchObject({ code: 2, stdout: '' });
  }
});

async function expectNoData(flags) {
  for (const command of leaves.filter(({ name }) => !makers.includes(name))) {
    const args = { backup: ['backup', 'saved'], copy: ['copy', flags[1], 'saved'] }[command.name];
    const { stderr, ...rest } = await runInline([...flags, '--json', ...(args ?? (await exampleOf(command)))]);
    expect({ ...rest, error: JSON.parse(stderr).code }, command.name).toEqual({
      code: 1,
      stdout: '',
      error: 'NOT_FOUND',
    });
    expect(readdirSync('.'), command.name).toEqual([]);
  }
}

test('where there is no data, only a command that stores something makes a folder', async () => {
  inEmptyFolder();
  await expectNoData(['--url', 'data']);
});

test.skipIf(!has.postgres)('nor does any other make a schema', async () => {
  const place = new PostgresPlace();
  inEmptyFolder();
  await expectNoData(flagsOf(place));
  expect(await (await place.connect())('select current_schema')).toEqual([{ current_schema: null }]);
});

test('reading blobs makes no store, and so binds no node to a mistyped one', async () => {
  const place = new SqlitePlace();
  const { blobs } = await place.open({ thread: false });
  inEmptyFolder();
  for (const args of ['blobs ls', 'blobs get scan out', 'blobs verify', 'blobs gc', 'doctor']) {
    await runInline([...flagsOf(place), '--blobs', 'typo', ...args.split(' ')]);
    expect(readdirSync('.'), args).toEqual([]);
  }
  expect((await blobs.put(new Uint8Array(9))).size).toBe(9);
});

/** Gives all that the examples name some hostile text, and says where a command needs other arguments. */
async function furnish(waybill) {
  const emails = waybill.queue('emails');
  const worker = emails.work(async (job) => {
    job.log(hostile);
    await job.progress(hostile);
    throw Object.assign(new Error(hostile), { name: hostile });
  });
  const dead = await emails.add(hostile, { attempts: 1, key: hostile, files: { 'a\u202e': new Uint8Array(1) } });
  await emails.drained();
  await worker.close();
  await waybill.queue('a\u202e').add(1);
  await waybill.queue('reports').schedule(hostile, { cron: '0 0 1 1 *' });
  for (const name of [hostile, 'scans/today', 'dump']) await waybill.blobs.put(Buffer.from(name), { name });
  for (const key of ['config/theme', `site/${hostile}/status`]) await waybill.state.put(key, hostile);
  await waybill.placement.join({ id: hostile, url: hostile, labels: { [hostile]: hostile } });
  await waybill.tokens.create({ name: 'a\u202e', allow: { read: [hostile] } });
  await waybill.shuffler.configure('app/theme', { development: true, threshold: 1 });
  await waybill.analyzer.configure('app/theme');
  writeFileSync('scan.tif', hostile);

  const stopped = new SqlitePlace();
  await (await stopped.open({ thread: false })).close();
  return {
    'jobs show': ['emails', dead],
    'jobs retry': ['emails', dead],
    'jobs cancel': ['emails', dead],
    'jobs purge': ['emails', dead],
    'schedules rm': ['reports', hostile],
    work: ['compress', '--until-empty', '--', 'true'],
    serve: ['--grpc', '0', '--http', 'off', '--token-file', `token${hostile}`],
    backup: [`saved${hostile}`],
    copy: [stopped.url, 'copied'],
  };
}

test.each([[[]], [['--json']]])('with %j, every command works, and prints no control code', async (format) => {
  const place = new SqlitePlace();
  const waybill = await place.open({ thread: false });
  inEmptyFolder();
  const given = await furnish(waybill);
  const endless = { events: () => waybill.queue('emails').add(1), 'state watch': () => {}, serve: () => {} };
  const escaping = [];

  for (const command of leaves) {
    const { name, words } = command;
    const args = given[name] ? [...words, ...given[name]] : await exampleOf(command);
    const { code, stdout, stderr } = await runInline([...flagsOf(place), ...format, ...args], endless[name]);
    expect(code, `${name}: ${stderr}`).toBe(name === 'links forget' ? 1 : 0);
    expect((stdout + stderr).replaceAll('\n', ''), name).not.toMatch(/[\p{Cc}\u202e]/u);
    if (stdout.includes('\\u202e')) escaping.push(name);
    if (format.length === 0) continue;
    const documents = endless[name] ? stdout.trim().split('\n') : [code ? stderr : stdout];
    for (const text of documents) expect(() => JSON.parse(text), name).not.toThrow();
  }
  const showing = ['stats', 'jobs list', 'jobs show', 'schedules list', 'schedules rm', 'blobs ls', 'state get'];
  expect(escaping).toEqual(expect.arrayContaining([...showing, 'state watch', 'workers', 'serve', 'tokens list']));
});
