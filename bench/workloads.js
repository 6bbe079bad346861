import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { median } from './figures.js';

/** A slow contender stops adding after this long, and works what it has added. */
const maxAddMs = 4000;

/** A job of about `bytes` as JSON, with text that doesn't compress to nothing. */
export function payloads(bytes) {
  const text = Array.from({ length: bytes / 8 }, () => Math.random().toString(36).slice(2, 10)).join('');
  const body = text.slice(0, bytes - 70);
  return (n) => ({ n, to: `user${n}@example.com`, kind: 'welcome', body });
}

export async function timed(work) {
  const start = performance.now();
  const value = await work();
  return [(performance.now() - start) / 1000, value];
}

export async function addJobs(
  client,
  { jobs, callers = 1, batch, optionsOf, make = payloads(200), limitMs = maxAddMs },
) {
  const deadline = performance.now() + limitMs;
  let added = 0;
  const caller = async () => {
    while (added < jobs && performance.now() < deadline) {
      if (batch) await client.addMany(Array.from({ length: batch }, () => make(added++)));
      else await client.add(make(added++), optionsOf?.(added));
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return added;
}

/** Ends once every job has been run, and the worker has stopped, which records the last outcomes. */
export async function workJobs(client, count, concurrency) {
  let seen = 0;
  let stop;
  await new Promise((resolve) => {
    stop = client.work(concurrency, () => {
      if (++seen === count) resolve();
    });
  });
  await stop();
}

export async function addThenWork(client, { concurrency = 64, ...shape }) {
  const [addSeconds, count] = await timed(() => addJobs(client, shape));
  await client.prepareToWork?.();
  const [workSeconds] = await timed(() => workJobs(client, count, concurrency));
  return { rate: count / (addSeconds + workSeconds), addRate: count / addSeconds, workRate: count / workSeconds };
}

/** Jobs a second, over the time to add them all plus the time to work them all, after a warm-up. */
export async function throughput(client, { bytes = 200, ...rest }) {
  const shape = { ...rest, make: payloads(bytes) };
  await addThenWork(client, { ...shape, jobs: shape.jobs / 10, limitMs: maxAddMs / 10 });
  return addThenWork(client, shape);
}

export async function addsOnly(client, shape) {
  await addJobs(client, { ...shape, jobs: shape.jobs / 10 });
  const [seconds, count] = await timed(() => addJobs(client, shape));
  return { rate: count / seconds };
}

/** The median time from calling `add` to the start of the handler, on an idle queue. */
export async function pickup(client) {
  let started;
  const stop = client.work(1, () => started(performance.now()));
  const delays = [];
  for (let n = 0; n < 400; n++) {
    await sleep(5);
    const handled = new Promise((resolve) => {
      started = resolve;
    });
    const start = performance.now();
    await client.add({ n });
    delays.push((await handled) - start);
  }
  await stop();
  return { ms: median(delays.slice(100)) };
}

/** The same with the worker in another process, timed on the clock that the two share. */
export async function pickupAcross(client, _, spec) {
  const script = fileURLToPath(new URL('measure.js', import.meta.url));
  const args = [script, JSON.stringify({ ...spec, workload: 'reportPickups' })];
  const worker = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const delays = [];
  for (let n = 0; n < 150; n++) {
    await sleep(10 + Math.random() * 20);
    const handled = once(worker, 'message');
    await client.add({ at: String(process.hrtime.bigint()) });
    delays.push((await handled)[0]);
  }
  worker.disconnect();
  await once(worker, 'exit');
  return { ms: median(delays.slice(30)) };
}

export async function reportPickups(client) {
  const stop = client.work(1, ({ at }) => void process.send(Number(process.hrtime.bigint() - BigInt(at)) / 1e6));
  await once(process, 'disconnect');
  await stop();
  return {};
}

export async function idle(client) {
  const stop = client.work(8, () => {});
  await sleep(10_000);
  const before = process.cpuUsage();
  // V8 shrinks its heaps once, some time after a process goes quiet. In a short spell that would be most of the figure.
  const [seconds] = await timed(() => sleep(60_000));
  const { user, system } = process.cpuUsage(before);
  await stop();
  return { percent: (user + system) / seconds / 10_000 };
}

/** How late the application's timers run while it adds and works. Meant for a slowed disk. */
export async function loopDelay(client) {
  await addThenWork(client, { jobs: 2000, callers: 64 });
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  const { rate } = await addThenWork(client, { jobs: 30_000, callers: 64 });
  return { rate, ms: delay.percentile(99) / 1e6 };
}

/** The rate with a million other jobs in the same queue, as a share of the rate before they came. */
export async function crowded(client, { state }) {
  const shape = { jobs: 100_000, callers: 64 };
  const queue = client.waybill.queue('bench');
  const empty = await throughput(client, shape);

  const make = payloads(200);
  const options = state === 'delayed' ? { delay: '1d' } : {};
  for (let n = 0; n < 1_000_000;)
    await queue.addMany(Array.from({ length: 1000 }, () => ({ data: make(n++), ...options })));
  if (state === 'done') await workJobs(client, 1_000_000, 64);

  // PostgreSQL vacuums once a minute, for some seconds. One round would lie wholly inside that, or wholly outside.
  let secondsPerJob = 0;
  for (let round = 0; round < 3; round++) secondsPerJob += 1 / (await addThenWork(client, shape)).rate / 3;
  const [seconds] = await timed(() => queue.counts());
  return {
    share: 1 / secondsPerJob / empty.rate,
    countsMs: seconds * 1000,
    megabytes: process.resourceUsage().maxRSS / 1000,
  };
}

/** Like `throughput`, with the jobs spread over many queues that each have a worker. */
export function manyQueues({ waybill }, shape) {
  const queues = Array.from({ length: shape.queues }, (_, n) => waybill.queue(`bench-${n}`));
  const client = {
    add: (data) => queues[data.n % queues.length].add(data),
    work(concurrency, handler) {
      const workers = queues.map((queue) => queue.work(handler, { concurrency }));
      return () => Promise.all(workers.map((worker) => worker.close()));
    },
  };
  return throughput(client, shape);
}

export async function commandLine(_, __, { url, run }) {
  const main = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
  const seconds = async (args, input) => {
    const command = [main, '--url', url, '--schema', run, ...args];
    return (await timed(() => execFileSync(process.execPath, command, { input })))[0];
  };
  const lines = (count) => Array.from({ length: count }, (_, n) => JSON.stringify(make(n))).join('\n');
  const make = payloads(200);

  await seconds(['add', 'few'], lines(2000));
  return {
    addOneMs: 1000 * (await seconds(['add', 'one', '1'])),
    addLinesRate: 200_000 / (await seconds(['add', 'many'], lines(200_000))),
    workTrueRate: 2000 / (await seconds(['work', 'few', '--concurrency', '4', '--until-empty', '--', 'true'])),
  };
}

/** What each adds to a bare `node`, from start to exit, as the median of nine. */
export async function startUp(_, __, { url }) {
  const dist = (path) => fileURLToPath(new URL(`../dist/${path}`, import.meta.url));
  const firstAdd = `const { open } = await import(process.argv[1]); const waybill = await open(process.argv[2]);
    await waybill.queue('first').add(1); await waybill.close();`;
  const programs = {
    bare: () => ['-e', ''],
    firstAddMs: () => ['--input-type=module', '-e', firstAdd, dist('index.js'), url],
    newFolderMs: (round) => ['--input-type=module', '-e', firstAdd, dist('index.js'), `${url}/${round}`],
    helpMs: () => [dist('cli/main.js'), '--help'],
  };
  const times = {};
  for (const [name, argsOf] of Object.entries(programs)) {
    const all = [];
    for (let round = 0; round < 9; round++)
      all.push((await timed(() => execFileSync(process.execPath, argsOf(round))))[0]);
    times[name] = 1000 * median(all) - (times.bare ?? 0);
  }
  return times;
}

/** Tasks committed a second, while 50 clients add 10 at a time, and 50 get and commit 10. */
export async function antri(client) {
  const tasks = Array.from({ length: 10 }, () => ({ content: randomBytes(1024) }));
  let committed = 0;
  const add = () => client.add({ tasks });
  const work = async () => {
    const keys = (await client.get({ maxN: 10 })).tasks.map(({ key }) => key);
    const reply = await client.commit({ keys });
    committed += reply.keys.length;
  };
  const repeat = async (step) => {
    for (;;) await step();
  };
  const failed = Promise.all(Array.from({ length: 100 }, (_, n) => repeat(n % 2 ? add : work)));

  // With both cores full, the compiler takes some seconds to warm up.
  await Promise.race([sleep(6000), failed]);
  const before = committed;
  const [seconds] = await timed(() => Promise.race([sleep(4000), failed]));
  return { rate: (committed - before) / seconds };
}
