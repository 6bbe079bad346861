import { leastJobs } from './checks/levelling.js';

/**
 * The site adds at most `rate` jobs a second, and none while it holds `backlog` of them. A short run is slower, and
 * richer in keys and files, so that its few faults meet them. A sample of memory costs a full collection, so a long
 * run of any length takes about as many, and a short one hardly any.
 */
export function loadOf(jobs) {
  return jobs < leastJobs
    ? { rate: 600, backlog: 1500, batchSize: 50, batchesPerScan: 5, keyedShare: 0.04, slowEvery: 25, sampleMs: 60_000 }
    : {
        rate: 3000,
        backlog: 10_000,
        batchSize: 250,
        batchesPerScan: 4,
        keyedShare: 0.01,
        slowEvery: 250,
        sampleMs: jobs / 70,
      };
}
