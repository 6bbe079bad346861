import { FlowProducer, Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';

// Dropping finished jobs is its fastest setting. Waybill keeps them.
const opts = { removeOnComplete: true };

export async function connect({ port, run }) {
  const connection = new Redis({ port, host: '127.0.0.1', maxRetriesPerRequest: null });
  await connection.flushall();
  const queue = new Queue(run, { connection });
  const flows = new FlowProducer({ connection });
  let limiter;
  return {
    add: (data) => queue.add('job', data, opts),
    addMany: (items) => queue.addBulk(items.map((data) => ({ name: 'job', data, opts }))),
    addOnce: (data, id) => queue.add('job', data, { ...opts, deduplication: { id } }),
    limitRate(max, duration) {
      limiter = { max, duration };
    },
    addFlow(parts, whole) {
      const children = parts.map((data) => ({ name: 'part', queueName: run, data, opts }));
      return flows.add({ name: 'whole', queueName: run, data: whole, opts, children });
    },
    workFlows(concurrency, handler) {
      const process = async (job) => handler(job.name === 'whole' ? Object.values(await job.getChildrenValues()) : []);
      const worker = new Worker(run, process, { connection, concurrency });
      return () => worker.close();
    },
    work(concurrency, handler) {
      const worker = new Worker(run, async (job) => handler(job.data), { connection, concurrency, limiter });
      return () => worker.close();
    },
    async close() {
      await queue.close();
      await connection.quit();
    },
  };
}
