import { expect, test } from 'vitest';
import { failure } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

const circular = {};
circular.self = circular;
const mebibyte = 1024 * 1024;

const refusals = [
  [(queue) => queue.add('x'.repeat(16 * mebibyte)), 'TOO_LARGE', /over the limit of 16 MiB/],
  [(queue) => queue.add('é'.repeat(9 * mebibyte)), 'TOO_LARGE', /over the limit/],
  [(queue) => queue.add(new Uint8Array(16 * mebibyte + 1)), 'TOO_LARGE', /over the limit/],
  [(queue) => queue.addMany(Array(250_001).fill({ data: 1 })), 'TOO_LARGE', /several calls/],
  [(queue) => queue.add(), 'INVALID_PAYLOAD', /undefined/],
  [(queue) => queue.add({ a: [{ b: 1n }] }), 'INVALID_PAYLOAD', /a bigint at a\.0\.b/],
  [(queue) => queue.add({ n: Number.NaN }), 'INVALID_PAYLOAD', /NaN at n/],
  [(queue) => queue.add({ seen: new Set([1]) }), 'INVALID_PAYLOAD', /Set at seen/],
  [(queue) => queue.add({ run() {} }), 'INVALID_PAYLOAD', /a function at run/],
  [(queue) => queue.add({ file: Buffer.from('x') }), 'INVALID_PAYLOAD', /binary data/],
  [(queue) => queue.add([undefined]), 'INVALID_PAYLOAD', /undefined at 0/],
  [(queue) => queue.add(circular), 'INVALID_PAYLOAD', /cycle/],
  [(queue) => queue.add(1, { delay: 'soon' }), 'INVALID_ARGUMENT', /delay: expected a duration.*'soon'/],
  [(queue) => queue.add(1, { delay: -1 }), 'INVALID_ARGUMENT', /delay/],
  [(queue) => queue.add(1, { timeout: 0 }), 'INVALID_ARGUMENT', /above zero/],
  [(queue) => queue.add(1, { runAt: '2030-01-01 09:00' }), 'INVALID_ARGUMENT', /runAt/],
  [(queue) => queue.add(1, { delay: 1, runAt: 1 }), 'INVALID_ARGUMENT', /not both/],
  [(queue) => queue.add(1, { attempts: 0 }), 'INVALID_ARGUMENT', /attempts/],
  [(queue) => queue.add(1, { retries: 3 }), 'INVALID_ARGUMENT', /unknown option 'retries'.*attempts/],
  [(queue) => queue.add(1, { backoff: { type: 'fixed' } }), 'INVALID_ARGUMENT', /backoff: unknown option 'type'/],
  [(queue) => queue.add('welcome', { to: 'ops' }), 'INVALID_ARGUMENT', /add\(data, options\)/],
  [(queue) => queue.add('welcome', 'ops'), 'INVALID_ARGUMENT', /add\(data, options\)/],
  [(queue) => queue.add('welcome', {}, { delay: 1 }), 'INVALID_ARGUMENT', /add\(data, options\)/],
  [(queue) => queue.addMany([{ data: 1 }, { to: 'ops' }]), 'INVALID_ARGUMENT', /item 1/],
  [(queue) => queue.addMany([{ name: 'welcome', data: 1 }]), 'INVALID_ARGUMENT', /unknown option 'name'/],
  [(queue) => queue.addMany([{ data: 1 }], { delay: '1h' }), 'INVALID_ARGUMENT', /each item/],
  [(queue) => queue.configure({ keep: '1h' }), 'INVALID_ARGUMENT', /keep: .*done, cancelled, dead/],
  [(queue) => queue.purge(), 'INVALID_ARGUMENT', /an id or \{ state \}/],
  [(queue) => queue.purge({}), 'INVALID_ARGUMENT', /an id or \{ state \}/],
  [(queue) => queue.purge({ state: 'running' }), 'INVALID_ARGUMENT', /one of/],
  [(queue) => queue.get(7), 'INVALID_ARGUMENT', /string that add/],
  [(queue) => queue.work(() => {}, { concurrency: 0 }), 'INVALID_ARGUMENT', /concurrency/],
  [(queue) => queue.work('send'), 'INVALID_ARGUMENT', /function/],
];

onEachTarget((newPlace) => {
  test('bad input gets a clear error, and nothing is stored', async () => {
    const waybill = await newPlace().open();
    for (const [call, code, message] of refusals) {
      await expect(async () => call(waybill.queue('jobs')), String(call)).rejects.toEqual(failure(code, message));
    }
    expect(await waybill.queues()).toEqual([]);
  });

  test('a queue needs a sound name', async () => {
    const waybill = await newPlace().open();
    for (const name of ['', 'a\0b', 'a//b', '/a', 'a/*', 'x'.repeat(256), '\ud800', undefined]) {
      expect(() => waybill.queue(name)).toThrow(failure('INVALID_ARGUMENT', /not a valid queue name/));
    }
  });

  test("a result that JSON can't hold ends the job, without running it again", async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    queue.work(() => new Map());
    await expect(queue.waitForResult(id)).rejects.toEqual(failure('JOB_DEAD', /result has a value of type Map/));
  });
});
