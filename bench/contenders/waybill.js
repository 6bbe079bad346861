import { open } from '../../dist/index.js';

export async function connect({ url, run, token }) {
  const waybill = await open(url, url.startsWith('postgres') ? { schema: run } : { token });
  const queue = waybill.queue('bench');
  return {
    waybill,
    add: (data) => queue.add(data),
    addMany: (items) => queue.addMany(items.map((data) => ({ data }))),
    work(concurrency, handler) {
      const worker = queue.work((job) => handler(job.data), { concurrency });
      return () => worker.close();
    },
    close: () => waybill.close(),
  };
}
