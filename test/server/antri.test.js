import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { field, rawClient } from '../support/grpc.js';
import { countsOf, range } from '../support/helpers.js';
import { onEachDatabase, ServedPlace } from '../support/targets.js';

// The messages are spelled out in bytes, so that these tests don't rest on our own proto file.
const number = (index, value) => Buffer.of(index << 3, value);
const task = (content, ...more) => field(1, field(1, content), ...more);
const delivered = (key, content, retry) => field(1, field(1, key), field(2, content), number(3, retry));
const keyIn = (reply) => reply.subarray(4, 40).toString();

onEachDatabase((newPlace) => {
  async function antri(taskTimeout) {
    const place = await ServedPlace.start(newPlace(), {
      antri: { listen: '127.0.0.1:0', queue: 'tasks', taskTimeout },
    });
    const client = rawClient(place.server.antriUrl);
    return {
      queue: place.node.queue('tasks'),
      add: (...tasks) => client.call('/Antri/AddTasks', Buffer.concat(tasks)),
      get: (max, options) => client.call('/Antri/GetTasks', number(1, max), options),
      commit: (...keys) => client.call('/Antri/CommitTasks', Buffer.concat(keys.map((key) => field(1, key)))),
    };
  }

  test('tasks are added, delivered when due and earliest first, and committed', async () => {
    const { queue, add, get, commit } = await antri();
    expect(await get(0)).toEqual(Buffer.alloc(0));
    const waiting = get(5);
    expect(await add(task('later', number(2, 1)), task('now'))).toEqual(number(1, 1));

    const first = await waiting;
    expect(first).toEqual(delivered(keyIn(first), 'now', 0));
    const second = await get(5);
    expect(second).toEqual(delivered(keyIn(second), 'later', 0));

    expect(await commit(keyIn(first), 'unknown', keyIn(first))).toEqual(field(1, keyIn(first)));
    expect(await commit(keyIn(first))).toEqual(Buffer.alloc(0));
    expect(await countsOf(queue)).toEqual({ done: 1, running: 1 });
  });

  test('an uncommitted task comes again without limit, and a commit completes the delivery in flight', async () => {
    const { queue, add, get, commit } = await antri(300);
    await add(task('stubborn'));
    let key;
    for (const retry of range(8)) {
      const reply = await get(1);
      key ??= keyIn(reply);
      expect(reply).toEqual(delivered(key, 'stubborn', retry));
    }
    await expect.poll(async () => (await commit(key)).length || !(await get(1))).toBeGreaterThan(0);
    expect(await countsOf(queue)).toEqual({ done: 1 });
  });

  test('anything empty is an error and stores nothing, and a hung-up wait takes no task', async () => {
    const { queue, add, get, commit } = await antri();
    for (const call of [add(), add(task('fine'), task('')), commit(), commit('key', '')])
      expect((await call).code).toBe(3);
    expect(await countsOf(queue)).toEqual({});

    expect((await get(1, { deadline: Date.now() + 100 })).code).toBe(4);
    await sleep(100);
    await add(task('kept'));
    const reply = await get(1, { deadline: Date.now() + 5000 });
    expect(reply).toEqual(delivered(keyIn(reply), 'kept', 0));
  });
});

test('it is off by default', async () => {
  expect((await ServedPlace.start()).server.antriUrl).toBeUndefined();
});
