import { scanOf, sha256 } from '../../test/support/content.js';
import { copyOf } from '../story.js';

/** A worker reads the bytes that the site stored, the site reads those that the worker attached, and no blob is damaged. */
export function files(fail) {
  const scans = new Set();
  let returned = 0;
  return {
    on: {
      add({ scan, jobs }) {
        if (scan) scans.add(jobs[0][0]);
      },
      outcomes(event) {
        for (const [id, n, result, , , copy] of event.outcomes) {
          if (!scans.has(n)) continue;
          returned++;
          const scan = scanOf(n);
          if (result.scan !== sha256(scan)) fail(`The worker of job ${id} did not get its scan`, event);
          if (copy !== sha256(copyOf(scan))) fail(`The site did not get the file attached to job ${id}`, event);
        }
      },
      stock(event) {
        for (const id of event.damaged) fail(`Blob ${id} is damaged at ${event.by}`, event);
      },
    },
    end() {
      if (returned === 0) fail('No job with a file came back, so nothing was checked');
      return `${returned} files went there and back`;
    },
  };
}
