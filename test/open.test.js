import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { open } from '../dist/index.js';
import { failure } from './support/helpers.js';
import { freePort } from './support/ports.js';
import { root, start } from './support/processes.js';
import { has, PostgresPlace, temporaryFolder } from './support/targets.js';

function runIn(cwd, env, source) {
  const options = { cwd, env: { ...process.env, NODE_ENV: '', WAYBILL_URL: '', ...env } };
  return start(process.execPath, ['-e', source], options).exited;
}

const addOne = `require(${JSON.stringify(root)} + 'dist/index.js').open()
  .then((waybill) => waybill.queue('jobs').add(1), (error) => console.log(error.message))`;

test('with no argument it opens $WAYBILL_URL, else a private ./waybill-data', async () => {
  const cwd = temporaryFolder();
  await runIn(cwd, { WAYBILL_URL: 'a/b' }, addOne);
  expect(readdirSync(cwd)).toEqual(['a']);
  await runIn(cwd, {}, addOne);
  expect(statSync(join(cwd, 'waybill-data')).mode & 0o777).toBe(0o700);
});

test('in production it refuses to guess a folder', async () => {
  const cwd = temporaryFolder();
  expect((await runIn(cwd, { NODE_ENV: 'production' }, addOne)).stdout).toMatch(/does not guess a folder/);
  expect(readdirSync(cwd)).toEqual([]);
});

test("require('waybill') works, and loads no database driver or server", async () => {
  const source = `console.log(typeof require('waybill').open, Object.keys(require.cache).filter((path) => /sqlite|pg|grpc|fastify/.test(path)))`;
  expect((await runIn(root, {}, source)).stdout).toBe('function []\n');
});

test('create: false leaves a missing folder missing', async () => {
  const folder = join(temporaryFolder(), 'typo');
  await expect(open(folder, { create: false })).rejects.toEqual(failure('NOT_FOUND', /no Waybill data/));
  expect(existsSync(folder)).toBe(false);
});

test('what is not a data folder is named as such', async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'file'), 'text');
  await expect(open(join(folder, 'file'))).rejects.toEqual(failure('STORAGE_FAILED', /file already exists/));

  mkdirSync(join(folder, 'data'));
  writeFileSync(join(folder, 'data/waybill.db'), 'text, and not a database'.repeat(100));
  await expect(open(join(folder, 'data'))).rejects.toEqual(failure('INCOMPATIBLE_DATABASE', /not a database/));
});

test('bad arguments are refused, and no error shows a password', async () => {
  const refusals = [
    [['redis://user:hunter2@localhost'], 'INVALID_ARGUMENT'],
    [['postgres:/user:hunter2@localhost/db'], 'INVALID_ARGUMENT'],
    [['postgres://user:hunter2/#@localhost/db'], 'INVALID_ARGUMENT'],
    [[`postgres://user:hunter2@127.0.0.1:${await freePort()}/db`], 'UNAVAILABLE'],
    [[{ url: 'postgres://user:hunter2@localhost' }], 'INVALID_ARGUMENT'],
    [[temporaryFolder(), { lease: '1ms' }], 'INVALID_ARGUMENT'],
    [[temporaryFolder(), { pool: 3 }], 'INVALID_ARGUMENT'],
  ];
  for (const [args, code] of refusals) {
    const error = await open(...args).catch((thrown) => thrown);
    expect(error).toEqual(failure(code));
    expect(`${error.stack} ${error.cause}`).not.toContain('hunter2');
  }
});

test.skipIf(!has.postgres)("a PostgreSQL database that can't hold all text is refused", async () => {
  const sql = await new PostgresPlace().connect();
  await sql("create database latin encoding 'LATIN1' template template0");
  const url = inject('postgresUrl').replace(/postgres$/, 'latin');
  await expect(open(url)).rejects.toEqual(failure('INCOMPATIBLE_DATABASE', /LATIN1/));
});

test.skipIf(!has.postgres)('a role that owns only its schema, with one connection, is enough', async () => {
  const place = new PostgresPlace();
  const { schema } = place.options;
  await (await place.connect())(`create role ${schema} login; create schema ${schema} authorization ${schema}`);
  place.url = place.url.replace('//postgres@', `//${schema}@`);

  const queue = await place.queue({ poolSize: 1 });
  queue.work(() => 'ran');
  expect(await queue.waitForResult(await queue.add(1))).toBe('ran');
});
