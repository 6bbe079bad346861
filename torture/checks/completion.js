/** Once the faults have stopped, all work comes to an end by itself. */
export function completion(fail) {
  let [ended, halted] = [false, false];
  return {
    on: {
      left(event) {
        for (const { id, state, error = '' } of event.jobs) fail(`Job ${id} is ${state} at the site. ${error}`, event);
        const counted = Object.values(event.counts).reduce((sum, count) => sum + count);
        if (counted !== event.jobs.length) fail(`The site counts ${counted} jobs, and has ${event.jobs.length}`, event);
      },
      counts(event) {
        for (const [state, count] of event.open) fail(`The hub still counts ${count} jobs as ${state}`, event);
      },
      halted(event) {
        halted = true;
        fail(event.reason, event);
      },
      end() {
        ended = true;
      },
    },
    end() {
      if (!ended && !halted) fail('The history stops before the end of the run');
      return 'no process crashed or hung, and no job is left';
    },
  };
}
