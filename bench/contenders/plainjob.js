import { join } from 'node:path';
import Database from 'better-sqlite3';
import { better, defineQueue, defineWorker } from 'plainjob';

const logger = { error() {}, warn() {}, info() {}, debug() {} };

export async function connect({ url }) {
  const queue = defineQueue({ connection: better(new Database(join(url, 'plainjob.db'))), logger });
  return {
    add: async (data) => queue.add('bench', data),
    addMany: async (items) => queue.addMany('bench', items),
    // Its calls are synchronous, so one worker is as fast as many.
    work(_, handler) {
      const worker = defineWorker('bench', (job) => handler(JSON.parse(job.data)), { queue, logger, pollIntervall: 1 });
      worker.start();
      return () => worker.stop();
    },
    close: () => queue.close(),
  };
}
