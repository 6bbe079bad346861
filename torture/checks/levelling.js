import { roleOf } from '../history.js';

const MiB = 2 ** 20;

/** A shorter run ends before caches, heaps and files have reached their working size. */
export const leastJobs = 100_000;
const leastSamples = 8;
const mostReceiptBytes = 250;

/** Steady growth from nothing would put the median of the last quarter 75% above the peak of the first half. */
function judge(name, samples, slackBytes, fail) {
  if (samples.length < leastSamples) return fail(`${name} has only ${samples.length} samples`);
  const early = Math.max(...samples.slice(0, samples.length / 2));
  const last = samples.slice(-samples.length / 4).sort((a, b) => a - b);
  const late = last[Math.floor(last.length / 2)];
  const figures = `${name} ${(early / MiB).toFixed(0)} → ${(late / MiB).toFixed(0)} MiB`;
  if (late > 1.1 * early + slackBytes) fail(`It keeps growing: ${figures}`);
  return figures;
}

/** Gathers series of samples for as long as the load lasts, and has `conclude` judge them if it was large enough. */
function underLoad(type, gather, conclude) {
  const series = new Map();
  const add = (name, sample) => series.set(name, [...(series.get(name) ?? []), sample]);
  let [jobs, calm] = [0, false];
  return {
    on: {
      [type]: (event) => calm || gather(event, add),
      'add ok'({ ids }) {
        jobs += ids.length;
      },
      calm() {
        calm = true;
      },
    },
    end: () => (jobs < leastJobs ? `not judged under ${leastJobs} jobs` : conclude(series, jobs).join('\n')),
  };
}

/** In the longest life of each role, resident memory and each thread's collected heap level off. */
export const memory = (fail) =>
  underLoad(
    'memory',
    ({ by, gauges }, add) => add(by, gauges),
    (lives) => {
      const longestLast = [...lives].sort(([, a], [, b]) => a.length - b.length);
      const roles = new Map(longestLast.map(([by, samples]) => [roleOf(by), samples]));
      if (roles.size === 0) fail('Memory was never sampled');
      return [...roles].sort().map(([role, samples]) => {
        const gauges = [...new Set(samples.flatMap(Object.keys))].sort();
        const figures = gauges.map((gauge) => {
          const series = samples.flatMap((sample) => sample[gauge] ?? []);
          return judge(gauge, series, (gauge === 'resident' ? 32 : 4) * MiB, (text) => fail(`${role}: ${text}`));
        });
        return `${role}: ${figures.join(', ')}`;
      });
    },
  );

/** The site's and the hub's data level off, but for the hub's receipts, which have a bound for each job. */
export const disk = (fail) =>
  underLoad(
    'disk',
    (event, add) => add(event.node, event),
    (nodes, jobs) =>
      ['site', 'hub'].map((node) => {
        const samples = nodes.get(node) ?? [];
        const perJob = Math.round((samples.at(-1)?.receiptBytes ?? 0) / jobs);
        if (perJob > mostReceiptBytes) fail(`The ${node}'s receipts take ${perJob} bytes a job`);
        const sizes = samples.map(({ bytes }) => bytes);
        return judge(node, sizes, 32 * MiB, fail) + (perJob > 0 ? `, and ${perJob} bytes of receipts a job` : '');
      }),
  );
