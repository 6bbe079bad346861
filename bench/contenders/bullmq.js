import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';

// Dropping finished jobs is its fastest setting. Waybill keeps them.
const opts = { removeOnComplete: true };

export async function connect({ port, run }) {
  const connection = new Redis({ port, host: '127.0.0.1', maxRetriesPerRequest: null });
  await connection.flushall();
  const queue = new Queue(run, { connection });
  return {
    add: (data) => queue.add('job', data, opts),
    addMany: (items) => queue.addBulk(items.map((data) => ({ name: 'job', data, opts }))),
    work(concurrency, handler) {
      const worker = new Worker(run, async (job) => handler(job.data), { connection, concurrency });
      return () => worker.close();
    },
    async close() {
      await queue.close();
      await connection.quit();
    },
  };
}
