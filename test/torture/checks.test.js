import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { copyOf } from '../../torture/story.js';
import { judgeHistory } from '../../torture/verdict.js';
import { scanOf, sha256 } from '../support/content.js';
import { range } from '../support/helpers.js';
import { temporaryFolder } from '../support/targets.js';

const MiB = 2 ** 20;
const crowd = ['r1', 'r2', 'r3', 'r4', 'r5'];
const scanned = { scan: sha256(scanOf(0)), copy: sha256(copyOf(scanOf(0))) };

/** A small history in which all is well. A step is a note, or a call with how it ended. */
function soundSteps() {
  return {
    addA: ['add', { jobs: [[0, 'k']], scan: true }, 'ok', { ids: ['a'] }],
    addB: ['add', { jobs: [[1, 'k']] }, 'ok', { ids: ['b'] }],
    claims: ['entered', { state: 'running', ids: ['a', 'b'] }],
    runA: ['run', { id: 'a', n: 0, key: 'k', run: 'A' }, 'ok', {}],
    runB: ['run', { id: 'b', n: 1, key: 'k', run: 'B' }, 'ok', {}],
    ends: ['entered', { state: 'done', ids: ['a', 'b'] }],
    outcomeA: ['outcomes', { outcomes: [['a', 0, { run: 'A', scan: scanned.scan }, 1, 0, scanned.copy]] }],
    outcomeB: ['outcomes', { outcomes: [['b', 1, { run: 'B' }, 1, 0]] }],
    purge: ['purge', { ids: ['a'] }, 'ok', {}],
    owner: ['owner', { key: 'k' }, 'ok', { token: 2, owner: 'w1' }],
    stalePut: ['put', { key: 's', value: 'v0', fence: 'k', token: 1 }, 'failed', { code: 'FENCED' }],
    firstPut: ['put', { key: 's', value: 'v1', fence: 'k', token: 2 }, 'ok', {}],
    lastPut: ['put', { key: 's', value: 'v2', fence: 'k', token: 2 }, 'ok', {}],
    get: ['get', { key: 's' }, 'ok', { value: 'v2' }],
    crowd: ['report', { values: crowd, crowd: 'all' }, 'ok', {}],
    loner: ['report', { values: ['me'], crowd: 'alone' }, 'ok', {}],
    more: [],
    left: ['left', { jobs: [], counts: { done: 0 } }],
    stock: ['stock', { entries: { s: 'v2' }, damaged: [] }],
    counted: counted(crowd),
    end: ['end', {}],
  };
}

function counted(values, count = 1) {
  return ['counted', { counts: values.map((value) => ({ value, count, crowd: value === 'me' ? 'alone' : 'all' })) }];
}

/** Gives each check that fails, with its first example. */
async function failuresOf(steps) {
  const path = join(temporaryFolder(), 'history');
  const write = (...record) => appendFileSync(path, `\n${JSON.stringify([1000, 'site.1', ...record])}`);
  for (const [index, [type, detail, ending, result]] of steps.entries()) {
    if (type) write(type, detail, ending && index + 1);
    if (ending) write(`${type} ${ending}`, result, index + 1);
  }
  const failed = (await judgeHistory(path)).filter(({ violations }) => violations > 0);
  return Object.fromEntries(failed.map(({ name, examples }) => [name, examples[0]]));
}

const { addA, runA, runB, outcomeA, ends } = soundSteps();
const outcomeOfB = (...fields) => ({ outcomeB: ['outcomes', { outcomes: [['b', ...fields]] }] });
const reading = (value) => ({ get: ['get', { key: 's' }, 'ok', { value }] });

test('a sound history passes', async () => {
  expect(await failuresOf(Object.values(soundSteps()))).toEqual({});
});

test.each([
  ['nothing lost', /no longer has it/, { outcomeB: [] }],
  ['nothing lost', /another payload/, outcomeOfB(7, { run: 'B' }, 1, 0)],
  ['nothing lost', /back after its purge/, { more: outcomeA }],
  ['one outcome', /is done again/, { more: ends }],
  ['one outcome', /ran 2 times on 1 claims/, { more: runB }],
  ['one outcome', /never was at the hub/, { ends: [] }],
  ['one outcome', /no run of it/, outcomeOfB(1, { run: 'C' }, 1, 0)],
  ['one outcome', /before its last claim/, outcomeOfB(1, { run: 'B' }, 1, 1001)],
  ['one outcome', /used 2 attempts/, outcomeOfB(1, { run: 'B' }, 2, 0)],
  ['one outcome', /now has that of C/, { more: outcomeOfB(1, { run: 'C' }, 1, 0).outcomeB }],
  ['key order', /b of k began before a/, { runA: runB, runB: runA }],
  ['fencing', /token 1 of k was accepted/, { stalePut: [...soundSteps().stalePut.slice(0, 2), 'ok', {}] }],
  ['fencing', /gave token 1/, { more: ['owner', { key: 'k' }, 'ok', { token: 1, owner: 'w0' }] }],
  ['fencing', /went to w1 and to w2/, { more: ['owner', { key: 'k' }, 'ok', { token: 2, owner: 'w2' }] }],
  ['state', /had replaced/, reading('v1')],
  ['state', /was refused/, reading('v0')],
  ['state', /nobody wrote/, reading('v9')],
  ['state', /has no value/, { stock: ['stock', { entries: {}, damaged: [] }] }],
  [
    'files',
    /did not get the file/,
    { outcomeA: ['outcomes', { outcomes: [['a', 0, { run: 'A', ...scanned }, 1, 0]] }] },
  ],
  ['files', /is damaged/, { stock: ['stock', { entries: { s: 'v2' }, damaged: ['blob'] }] }],
  ['files', /nothing was checked/, { addA: addA.with(1, { jobs: [[0, 'k']] }) }],
  ['reports', /never counted/, { counted: counted(crowd.slice(1)) }],
  ['reports', /counted 2 times/, { counted: counted(crowd, 2) }],
  ['reports', /without a crowd/, { counted: counted([...crowd, 'me']) }],
  ['reports', /never sent/, { counted: counted([...crowd, 'forged']) }],
  ['errors', /INTERNAL/, { more: ['get', { key: 's' }, 'failed', { code: 'INTERNAL' }] }],
  ['completion', /is forwarded/, { left: ['left', { jobs: [{ id: 'c', state: 'forwarded' }], counts: { all: 1 } }] }],
  ['completion', /stops before the end/, { end: [] }],
])('%s fails with %s', async (check, example, changes) => {
  const steps = Object.values({ ...soundSteps(), ...changes });
  expect(await failuresOf(steps)).toEqual({ [check]: expect.stringMatching(example) });
});

test('memory and disk pass if they level off, and fail if they keep growing', async () => {
  const load = ['add', { jobs: Array(100_000).fill([1]) }, 'ok', { ids: Array(100_000).fill('b') }];
  const judge = (bytesAt) =>
    failuresOf([
      load,
      ...range(40).flatMap((n) => [
        ['memory', { gauges: { 'main heap': bytesAt(n) } }],
        ...['site', 'hub'].map((node) => ['disk', { node, bytes: bytesAt(n), receiptBytes: 0 }]),
      ]),
      ...Object.values(soundSteps()),
    ]);
  const growing = expect.stringMatching(/keeps growing/);
  expect(await judge((n) => (Math.min(n, 10) * 10 + (n % 3) * 5) * MiB)).toEqual({});
  expect(await judge((n) => (50 + 4 * n) * MiB)).toEqual({ memory: growing, disk: growing });
});
