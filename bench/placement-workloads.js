import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { addThenWork, throughput, timed } from './workloads.js';

/** 64 callers call `call` with each number below `count`, or until time is up. Gives the calls made. */
async function callMany(count, call, limitMs = Infinity) {
  const deadline = performance.now() + limitMs;
  let made = 0;
  const caller = async () => {
    while (made < count && performance.now() < deadline) await call(made++);
  };
  await Promise.all(Array.from({ length: 64 }, caller));
  return made;
}

export async function assignments({ placement }) {
  for (let n = 0; n < 8; n++) await placement.join({ id: `w${n}`, url: `http://w${n}`, onAssign() {} });
  await callMany(10_000, (n) => placement.assign(`warm-${n}`), 400);
  const [seconds, keys] = await timed(() => callMany(100_000, (n) => placement.assign(`doc-${n}`), 4000));

  const lookUp = async () => {
    if (!(await placement.lookup(`doc-${Math.floor(Math.random() * keys)}`))) throw new Error('A key has no owner');
  };
  await callMany(30_000, lookUp);
  const [lookupSeconds, lookups] = await timed(() => callMany(300_000, lookUp, 3000));
  return { rate: keys / seconds, lookupRate: lookups / lookupSeconds };
}

const shape = { jobs: 100_000, callers: 64 };

const keysOf = {
  'in turn': (n) => ({ key: `customer-${n % 10_000}` }),
  'at random': () => ({ key: `customer-${Math.floor(Math.random() * 10_000)}` }),
};

export async function keyedJobs(client, _, { keys, sticky }) {
  if (sticky) await client.waybill.queue('bench').configure({ sticky });
  return throughput(client, { ...shape, optionsOf: keysOf[keys] });
}

export async function blockedJobs(client) {
  const before = await throughput(client, shape);
  const queue = client.waybill.queue('bench');
  await queue.add('first', { key: 'stuck', delay: '1d' });
  for (let n = 0; n < 100; n++) await queue.addMany(Array(1000).fill({ data: 'behind', key: 'stuck' }));
  return { share: (await addThenWork(client, shape)).rate / before.rate };
}

const failoverKeys = 100_000;

/** From the kill until every key has been assigned to a live worker. Most of it is the 10 s lease. */
export async function failover({ placement }, _, spec) {
  const script = fileURLToPath(new URL('measure.js', import.meta.url));
  const args = [script, JSON.stringify({ ...spec, workload: 'holdKeys' })];
  const doomed = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  await once(doomed, 'message');
  await placement.join({ id: 'heir', onAssign() {} });

  doomed.kill('SIGKILL');
  const [seconds] = await timed(async () => {
    while (await placement.lookup('doc-0')) await sleep(20);
    await callMany(failoverKeys, async (n) => {
      if ((await placement.assign(`doc-${n}`)).worker.id !== 'heir') throw new Error('A dead worker owns a key');
    });
  });
  return { seconds };
}

export async function holdKeys({ placement }) {
  await placement.join({ id: 'doomed' });
  await callMany(failoverKeys, (n) => placement.assign(`doc-${n}`));
  process.send('holding');
  await once(process, 'disconnect');
  return {};
}
