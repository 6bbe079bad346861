/**
 * A job ends at the hub once, and runs no more often than it was claimed. The result that reaches the site is that
 * of a run under its last claim, never changes, and has used an attempt only for each run that threw.
 */
export function oneOutcome(fail) {
  const jobs = new Map();
  const jobOf = (id) => {
    if (!jobs.has(id)) jobs.set(id, { claims: 0, ends: 0, runs: 0, threw: 0, began: [], accepted: undefined });
    return jobs.get(id);
  };
  let whole = false;

  function judge([id, , { run }, attempt, claimedAt], event) {
    const job = jobOf(id);
    if (job.accepted !== undefined) {
      if (job.accepted !== run) fail(`Job ${id} had the result of ${job.accepted}, and now has that of ${run}`, event);
      return;
    }
    const begun = job.began.find((each) => each.run === run);
    if (!begun) fail(`Job ${id} has the result of ${run}, which is no run of it`, event);
    else if (begun.at < claimedAt) fail(`Job ${id} has the result of ${run}, which began before its last claim`, event);
    if (attempt > job.threw + 1) fail(`Job ${id} used ${attempt} attempts, though ${job.threw} runs threw`, event);
    Object.assign(job, { accepted: run, began: undefined });
  }

  return {
    on: {
      run({ id, run, at }) {
        const job = jobOf(id);
        job.runs++;
        job.began?.push({ run, at });
      },
      'run failed': ({ call }) => jobOf(call.id).threw++,
      entered(event) {
        if (event.state !== 'running' && event.state !== 'done') return;
        for (const id of event.ids) {
          const job = jobOf(id);
          if (job.ends > 0) fail(`Job ${id} was done at the hub, and is ${event.state} again`, event);
          job[event.state === 'done' ? 'ends' : 'claims']++;
        }
      },
      outcomes(event) {
        for (const outcome of event.outcomes) judge(outcome, event);
      },
      end() {
        whole = true;
      },
    },
    end() {
      let repeated = 0;
      for (const [id, { claims, ends, runs, accepted }] of jobs) {
        if (runs > 1) repeated++;
        // The witness lags behind the others, and catches up only at the end.
        if (whole && runs > claims) fail(`Job ${id} ran ${runs} times on ${claims} claims`);
        if (whole && accepted && ends === 0) fail(`Job ${id} is done at the site, and never was at the hub`);
      }
      return `${repeated} jobs ran more than once`;
    },
  };
}
