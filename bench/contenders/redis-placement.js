import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Redis } from 'ioredis';

const unlock = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end";

/** The usual hand-made router: look, take the pool's lock, look again, choose a worker, store it, unlock. */
export async function connect({ port, pipelined }) {
  const redis = new Redis({ port, host: '127.0.0.1', enableAutoPipelining: true });
  await redis.flushall();
  redis.defineCommand('unlock', { numberOfKeys: 1, lua: unlock });
  const lookup = async (key) => JSON.parse(await redis.get(`key:${key}`));

  async function all(...commands) {
    if (pipelined) return Promise.all(commands.map((send) => send()));
    const replies = [];
    for (const send of commands) replies.push(await send());
    return replies;
  }

  async function assignUnderLock(key) {
    const ticket = randomUUID();
    while (!(await redis.set('lock', ticket, 'PX', 3000, 'NX'))) await nextTurn();
    let [assignment, worker] = await all(
      () => lookup(key),
      () => redis.srandmember('workers'),
    );
    assignment ??= { key, worker: JSON.parse(worker) };
    await all(
      () => redis.set(`key:${key}`, JSON.stringify(assignment)),
      () => redis.sadd(`keys:${assignment.worker.id}`, key),
      () => redis.unlock('lock', ticket),
    );
    return assignment;
  }

  // Callers wait in line here, which is far quicker than having them all retry the lock.
  let line = Promise.resolve();
  return {
    placement: {
      join: ({ id, url }) => redis.sadd('workers', JSON.stringify({ id, url })),
      lookup,
      async assign(key) {
        const present = await lookup(key);
        if (present) return present;
        line = line.then(() => assignUnderLock(key));
        return line;
      },
    },
    close: () => redis.quit(),
  };
}
