import { createReadStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { open } from '../../dist/index.js';

export async function connect({ url, run, token, folder = url }) {
  const blobs = url.startsWith('postgres') ? mkdtempSync(join(tmpdir(), 'waybill-bench-')) : undefined;
  const waybill = await open(url, blobs ? { schema: run, blobs } : { token });
  const queue = waybill.queue('bench');
  return {
    waybill,
    placement: waybill.placement,
    add: (data, options) => queue.add(data, options),
    addMany: (items) => queue.addMany(items.map((data) => ({ data }))),
    addOnce: (data, id) => queue.add(data, { dedupe: { id } }),
    limitRate: (max, per) => queue.configure({ rateLimit: { max, per } }),
    addFlow(parts, whole) {
      const inputs = parts.map((data, n) => ({ name: `part-${n}`, queue, data }));
      return waybill.addFlow([...inputs, { queue, data: whole, after: inputs.map(({ name }) => name) }]);
    },
    workFlows(concurrency, handler) {
      const worker = queue.work((job) => handler(job.inputs), { concurrency });
      return () => worker.close();
    },
    work(concurrency, handler) {
      const worker = queue.work((job) => handler(job.data), { concurrency });
      return () => worker.close();
    },
    put: (key, value) => waybill.state.put(key, value),
    folder,
    checkpoint: () => new Database(join(folder, 'waybill.db')).exec('pragma wal_checkpoint(full)').close(),
    putFile: (path) => waybill.blobs.put({ path }),
    putBytes: (bytes) => waybill.blobs.put(bytes),
    async restore({ id }, _, into) {
      await waybill.blobs.saveTo(id, join(into, 'file'));
      return createReadStream(join(into, 'file'));
    },
    async close() {
      await waybill.close();
      if (blobs) rmSync(blobs, { recursive: true });
    },
  };
}
