import { Logger, makeWorkerUtils, run as runWorkers } from 'graphile-worker';

export async function connect({ url, run }) {
  const shared = { connectionString: url, schema: run, logger: new Logger(() => () => {}) };
  const utils = await makeWorkerUtils(shared);
  await utils.migrate();
  return {
    add: (data) => utils.addJob('bench', data),
    addMany: (items) => utils.addJobs(items.map((payload) => ({ identifier: 'bench', payload }))),
    work(concurrency, handler) {
      const runner = runWorkers({
        ...shared,
        concurrency,
        noHandleSignals: true,
        taskList: { bench: (payload) => handler(payload) },
        preset: { worker: { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
      });
      return async () => (await runner).stop();
    },
    // Untimed. Its plans suffer without the statistics that a long-running server would have.
    prepareToWork: () => utils.withPgClient((client) => client.query('analyze')),
    close: () => utils.release(),
  };
}
