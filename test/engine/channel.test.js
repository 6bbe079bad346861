import { MessageChannel } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Channel } from '../../dist/engine/channel.js';
import { WaybillError } from '../../dist/index.js';
import { aborted, failure, never, range } from '../support/helpers.js';

function connectTo(methods) {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  new Channel(port2, 'engine', (name) => methods[name]);
  return { channel: new Channel(port1, 'application', () => {}), posts: vi.spyOn(port1, 'postMessage') };
}

async function* count(log, limit = Infinity) {
  try {
    for (let n = 0; n < limit; n++) {
      log.push(n);
      yield n;
    }
  } finally {
    log.push('ended');
  }
}

test('the calls of one tick cross as one message', async () => {
  const { channel, posts } = connectTo({ double: async (n) => n * 2 });
  expect(await Promise.all(range(3).map((n) => channel.call('double', n)))).toEqual([0, 2, 4]);
  expect(posts).toHaveBeenCalledOnce();
});

test("calls in a row go on under an application's fake timers", async () => {
  const { channel } = connectTo({ double: async (n) => n * 2 });
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  for (const n of range(3)) expect(await channel.call('double', n)).toBe(n * 2);
});

test('a call carries its caller and signal, and an error keeps its code', async () => {
  const { channel } = connectTo({
    async wait(_, { caller, signal }) {
      await aborted(signal);
      throw new WaybillError('NOT_FOUND', caller.name);
    },
  });
  const call = { caller: { name: 'shop-7' }, signal: AbortSignal.timeout(10) };
  await expect(channel.call('wait', {}, call)).rejects.toEqual(failure('NOT_FOUND', /shop-7/));
});

test('a stream runs no further than its reader, and ends when the reader leaves', async () => {
  const log = [];
  const { channel } = connectTo({ count: () => count(log), ping: async () => {} });
  for await (const n of channel.stream('count', {})) {
    await channel.call('ping');
    if (n === 2) break;
  }
  expect(log).toEqual([0, 1, 2, 'ended']);
});

test('requests stream too, one way or both', async () => {
  const { channel } = connectTo({
    gather: (items) => Array.fromAsync(items),
    async *echoTwo(requests) {
      for await (const n of requests) {
        if (n === 2) return;
        yield n;
      }
    },
  });
  expect(await channel.call('gather', count([], 3))).toEqual([0, 1, 2]);

  const log = [];
  expect(await Array.fromAsync(channel.stream('echoTwo', count(log)))).toEqual([0, 1]);
  expect(log).toEqual([0, 1, 2, 'ended']);
});

test('when the other end goes, waiting and later calls fail', async () => {
  const { channel } = connectTo({ never });
  const waiting = channel.call('never');
  channel.fail(new Error('gone'));
  await expect(waiting).rejects.toThrow('gone');
  await expect(channel.call('never')).rejects.toThrow('gone');
});
