import { PgBoss } from 'pg-boss';

export async function connect({ url, run }) {
  const boss = await new PgBoss({ connectionString: url, schema: run, supervise: false, schedule: false }).start();
  await boss.createQueue('bench');
  return {
    add: (data) => boss.send('bench', data),
    addMany: (items) =>
      boss.insert(
        'bench',
        items.map((data) => ({ data })),
      ),
    // Its own `work` sleeps at least half a second between batches, so this fetches in two loops.
    work(_, handler) {
      let working = true;
      const loop = async () => {
        while (working) {
          const jobs = await boss.fetch('bench', { batchSize: 1000 });
          for (const job of jobs) handler(job.data);
          const ids = jobs.map((job) => job.id);
          if (ids.length > 0) await boss.complete('bench', ids);
        }
      };
      const loops = Promise.all([loop(), loop()]);
      return () => {
        working = false;
        return loops;
      };
    },
    // Untimed. Its plans suffer without the statistics that a long-running server would have.
    prepareToWork: () => boss.getDb().executeSql('analyze'),
    close: () => boss.stop({ graceful: false }),
  };
}
