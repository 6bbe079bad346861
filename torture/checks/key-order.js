/** No run of a key's job begins before the accepted run of the job before it has ended. */
export function keyOrder(fail) {
  const [jobs, endLines] = [new Map(), new Map()];
  return {
    on: {
      run({ id, n, key, line }) {
        if (key && !jobs.has(id)) jobs.set(id, { id, n, key, line });
      },
      'run ok': ({ call, line }) => endLines.set(call.run, line),
      outcomes({ outcomes }) {
        for (const [id, , { run }] of outcomes) if (jobs.has(id)) jobs.get(id).endLine = endLines.get(run);
      },
    },
    end() {
      const latest = new Map();
      for (const job of [...jobs.values()].sort((a, b) => a.n - b.n)) {
        const before = latest.get(job.key);
        if (job.line < before?.endLine) fail(`Job ${job.id} of ${job.key} began before ${before.id} had ended`, job);
        latest.set(job.key, job);
      }
      return `${jobs.size} jobs of ${latest.size} keys`;
    },
  };
}
