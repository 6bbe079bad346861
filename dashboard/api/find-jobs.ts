import type { JobState } from '../../src/queue/states.js';
import type { Loading } from '../lib/use-live.js';
import { api } from './client.js';
import type { JobBrief } from './messages.js';

const pageLength = 50;

/** The states that are left to look in, and the place in the first of them. */
export interface Place {
  states: readonly JobState[];
  after: number[];
}

export interface Found {
  jobs: JobBrief[];
  next?: Place;
  /** How many jobs have been looked at, while the search goes on. */
  searched?: number;
}

/** Fills a page. That can take many calls, so it shows what it has after each. */
export async function findJobs(queue: string, text: string, from: Place, loading: Loading<Found>): Promise<Found> {
  let { states, after } = from;
  let jobs: JobBrief[] = [];
  for (let searched = 0; states.length > 0 && jobs.length < pageLength && !loading.signal.aborted;) {
    const page = await api.monitor.searchJobs({ queue, state: states[0], text, after, take: pageLength - jobs.length });
    jobs = [...jobs, ...page.jobs];
    searched += page.searched;
    after = page.next;
    if (after.length === 0) states = states.slice(1);
    if (text) loading.show({ jobs, searched });
  }
  return { jobs, next: states.length > 0 ? { states, after } : undefined };
}
