import { addJobs, idle, payloads, throughput, timed, workJobs } from './workloads.js';

const shape = { jobs: 100_000, callers: 64 };

/** Runs `round` small as a warm-up, and then in full. */
async function afterWarmUp(round) {
  await round(0.1);
  const [seconds, jobs] = await timed(() => round(1));
  return { rate: jobs / seconds };
}

export function dedupe(client) {
  return afterWarmUp(async (scale) => {
    const add = (data) => client.addOnce(data, `order-${scale}-${data.n - Number(data.n % 5 === 4)}`);
    const adds = await addJobs({ add }, { ...shape, jobs: shape.jobs * scale });
    await workJobs(client, adds - Math.floor(adds / 5), 64);
    return adds;
  });
}

export async function rateLimit(client) {
  await client.limitRate(1_000_000, 1000);
  return throughput(client, shape);
}

export function flows(client) {
  const make = payloads(200);
  const add = (data) =>
    client.addFlow(
      Array.from({ length: 10 }, (_, n) => make(n)),
      data,
    );
  const work = (concurrency, count) =>
    client.workFlows(concurrency, (inputs) => {
      if (inputs.length % 10 !== 0) throw new Error('An input is missing');
      count();
      return inputs.length;
    });
  return afterWarmUp(async (scale) => {
    const jobs = 11 * (await addJobs({ add }, { ...shape, jobs: 6000 * scale }));
    await workJobs({ work }, jobs, 64);
    return jobs;
  });
}

/** The cost of an input should be the same at both widths. */
export async function fanIn({ waybill }) {
  const queue = waybill.queue('bench');
  async function microsEach(width) {
    const [seconds] = await timed(async () => {
      const id = await queue.add('whole', { after: await queue.addMany(Array(width).fill({ data: 'part' })) });
      const worker = queue.work(({ inputs }) => inputs.length, { concurrency: 64 });
      if ((await queue.waitForResult(id)) !== width) throw new Error('An input is missing');
      await worker.close();
    });
    return (seconds * 1e6) / width;
  }
  await microsEach(10_000);
  return { of10000: await microsEach(10_000), of100000: await microsEach(100_000) };
}

export async function idleSchedules(client) {
  const queue = client.waybill.queue('scheduled');
  const define = (_, n) => queue.schedule(`s${n}`, { cron: `${n % 60} ${n % 24} * * *`, timezone: 'Europe/Berlin' });
  await Promise.all(Array.from({ length: 10_000 }, define));
  return idle(client);
}
