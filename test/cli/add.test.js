import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readLines } from '../../dist/cli/lines.js';
import { range } from '../support/helpers.js';
import { cli, startCli } from '../support/processes.js';
import { onEachTarget, SqlitePlace, temporaryFolder } from '../support/targets.js';

const stored = async (place) => (await Array.fromAsync((await place.queue()).list())).map(({ data }) => data);

function addFile(place, content, ...flags) {
  const file = join(temporaryFolder(), 'input');
  writeFileSync(file, content);
  return cli(place, ['add', 'jobs', '--from', file, ...flags]);
}

onEachTarget((newPlace) => {
  test('adds one job with its options, and prints its id', async () => {
    const place = newPlace();
    const { code, stdout } = await cli(place, ['add', 'jobs', '{"a":1}', '--delay', '1h', '--priority', '-2']);
    expect(code).toBe(0);
    const job = await (await place.queue()).get(stdout.trim());
    expect(job).toMatchObject({ data: { a: 1 }, state: 'delayed', priority: -2 });
  });

  test('a file with a bad line stores nothing, and names the line', async () => {
    const place = newPlace();
    const { code, stderr } = await addFile(place, `${range(100_000).join('\n')}\n\n{oops}\n1\n`);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/Line 100002 is not valid JSON.*\nNothing was stored/)]);
    expect(await stored(place)).toEqual([]);
  });

  test('a pipe with a bad line says exactly what was stored', async () => {
    const place = newPlace();
    const run = startCli(place, ['add', 'jobs']);
    const queue = await place.queue();
    run.child.stdin.write('1\n\n2\n');
    await expect.poll(async () => (await queue.counts()).waiting).toBe(2);
    run.child.stdin.end('oops\n3\n');

    const { code, stderr } = await run.exited;
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/Line 4 .*\nStored 2 jobs: .* including line 3, and nothing/),
    ]);
    expect(await stored(place)).toEqual([1, 2]);
  });
});

test.each([
  ['JSON Lines with a BOM, CRLF and blank lines', '\ufeff{"a":"é"}\r\n\r\n  \r\n2', [], [{ a: 'é' }, 2]],
  ['lines ended by CR', '1\r2\r', [], [1, 2]],
  ['an array on one line', '\ufeff[1, {"a": 2}]\n\n', [], [1, { a: 2 }]],
  ['an array over lines', '\r\n[\r\n  [1],\r\n  "b"\r\n]', [], [[1], 'b']],
  ['JSON Lines of arrays', '[1]\n[2]\n', [], [[1], [2]]],
  ['a long number in quotes', '"12345678901234567890"', [], ['12345678901234567890']],
  ['plain lines', '\ufeffa b \r\n\r\n{"c"\n', ['--lines'], ['a b ', '{"c"']],
  ['text ended by NUL', 'a\nb\0c\r\0', ['-0'], ['a\nb', 'c\r']],
  ['an empty file', '', [], []],
])('reads %s', async (_, content, flags, expected) => {
  const place = new SqlitePlace();
  const { stdout } = await addFile(place, content, '--json', ...flags);
  expect(JSON.parse(stdout)).toEqual({ added: expected.length });
  expect(await stored(place)).toEqual(expected);
});

test.each([
  ['a slip inside an array', '[\n1,\n2,\noops,\n4\n]', /Line 4 is not valid JSON/],
  ['a missing comma', '[\n{"a": 1}\n{"a": 2},\n3]', /Line 3 is not valid JSON/],
  ['Latin-1', Buffer.from('"a"\n"é"\n', 'latin1'), /Line 2 is not UTF-8/],
  ['UTF-16', Buffer.from('\ufeff"a"\n', 'utf16le'), /Line 1 is not UTF-8/],
  ['a number that would be rounded', '1\n{"id":12345678901234567890}', /Line 2 .* too long to keep exactly/],
  ['an infinite number', '1e999', /Line 1 has Infinity/],
  ['an oversized line', `1\n"${'x'.repeat(17 * 1024 * 1024)}"`, /Line 2 is .* over the limit/],
])('refuses %s', async (_, content, message) => {
  const { code, stderr } = await addFile(new SqlitePlace(), content);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
});

test('a bad command line creates no folder', async () => {
  const place = new SqlitePlace();
  for (const args of [
    ['hello'],
    ['1', '--delay', 'soon'],
    ['1', '--from', '-'],
    ['1', '--nonsense'],
    ['--from', 'absent'],
  ]) {
    expect((await cli(place, ['add', 'jobs', ...args])).code).toBe(2);
  }
  expect(existsSync(place.url)).toBe(false);
});

test('lines are the same wherever the chunks are cut', async () => {
  const bytes = Buffer.from('é1\r\n\r\n🦊\r3\n4');
  for (const cut of range(bytes.length)) {
    const lines = (await Array.fromAsync(readLines([bytes.subarray(0, cut), bytes.subarray(cut)], false))).flat();
    expect(lines.map(({ number, text }) => `${number}:${text}`)).toEqual(['1:é1', '2:', '3:🦊', '4:3', '5:4']);
  }
});
