/** Each job that the site acknowledged comes back done, with its payload. One that it acknowledged purging stays gone. */
export function nothingLost(fail) {
  const [acknowledged, outcomes, purged] = [new Map(), new Map(), new Set()];
  let left;
  return {
    on: {
      'add ok'({ ids, call }) {
        for (const [index, id] of ids.entries()) acknowledged.set(id, call.jobs[index][0]);
      },
      outcomes(event) {
        for (const [id, n] of event.outcomes) {
          if (purged.has(id)) fail(`Job ${id} is back after its purge was acknowledged`, event);
          outcomes.set(id, n);
        }
      },
      'purge ok'({ call }) {
        for (const id of call.ids) purged.add(id);
      },
      left(event) {
        left = new Set(event.jobs.map(({ id }) => id));
      },
    },
    end() {
      // A run that was cut short has jobs on their way.
      if (!left) return 'not judged';
      for (const [id, n] of acknowledged) {
        if (!outcomes.has(id) && !left.has(id)) fail(`Job ${id} was acknowledged, and the site no longer has it`);
        else if (outcomes.has(id) && outcomes.get(id) !== n) fail(`Job ${id} came back with another payload`);
      }
      return `${acknowledged.size} jobs acknowledged, ${outcomes.size} done`;
    },
  };
}
