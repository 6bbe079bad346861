import { useState } from 'preact/hooks';
import { type JobState, jobStates } from '../../src/queue/states.js';
import { type Found, findJobs, type Place } from '../api/find-jobs.js';
import type { JobBrief, Queue } from '../api/messages.js';
import { can } from '../api/session.js';
import { capitalize, count, shortCount, shortId, sum } from '../lib/format.js';
import { hrefWith, route } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';
import { JobActions } from './job-actions.js';
import { JobTable } from './job-table.js';
import { Card, Empty, Loaded } from './page.js';
import { Pager, usePaging } from './pager.js';
import { SearchBox, searchText } from './search-box.js';
import type { Column } from './table.js';

/** Where one would look first. */
const byInterest: JobState[] = ['dead', 'running', 'waiting', 'delayed', 'blocked', 'forwarded', 'cancelled', 'done'];

/** A queue's jobs, by state. A search covers every state until one is chosen. */
export function JobList({ queue }: { queue: Queue }) {
  const { counts } = queue;
  const text = searchText();
  const [usual] = useState(byInterest.find((state) => counts[state] > 0) ?? 'waiting');
  const state = jobStates.find((state) => state === route.value.query.state) ?? (text ? undefined : usual);
  const tabs = jobStates.filter((each) => each !== 'forwarded' || counts.forwarded > 0 || each === state);

  return (
    <Card>
      <nav class="tabs" aria-label="States">
        {text && (
          <a href={hrefWith({ state: undefined })} aria-current={!state}>
            Any state
          </a>
        )}
        {tabs.map((each) => (
          <a key={each} href={hrefWith({ state: each })} aria-current={each === state}>
            {capitalize(each)}{' '}
            <span class={`tally ${counts[each] > 0 ? each : 'none'}`} title={count(counts[each])}>
              {shortCount(counts[each])}
            </span>
          </a>
        ))}
      </nav>
      <div class="listing">
        <SearchBox label="Search payloads, errors, keys and ids" />
        <Results key={`${state} ${text}`} queue={queue} state={state} text={text} />
      </div>
    </Card>
  );
}

function Results({ queue: { name, counts }, state, text }: { queue: Queue; state?: JobState; text: string }) {
  const states = state ? [state] : byInterest;
  const total = sum(states.map((each) => counts[each]));
  const paging = usePaging<Place>({ states, after: [] });
  const [ticked, tick] = useState<string[]>([]);
  // Rows stay still while they are being chosen, and a search is too costly to repeat unasked.
  const holds = () => text !== '' || chosen.length > 0 || document.querySelector('tbody :focus-visible') !== null;
  const live = useLive<Found>([paging.cursor], (loading) => findJobs(name, text, paging.cursor, loading), holds);
  const chosen: JobBrief[] = live.data?.jobs.filter(({ id }) => ticked.includes(id)) ?? [];

  const none = text ? (
    <Empty title="No job matches">Payloads and errors of over 64 KiB aren't searched.</Empty>
  ) : (
    <Empty title={paging.earlier.length > 0 ? `No more ${state} jobs` : `No ${state} jobs`}>
      {meanings[state ?? 'done']}
    </Empty>
  );

  return (
    <>
      <div class="actions">
        {chosen.length > 0 && <strong>{chosen.length} selected</strong>}
        {chosen.length > 0 && <JobActions queue={name} target={{ jobs: chosen }} onDone={() => tick([])} />}
        {chosen.length === 0 && state && !text && <JobActions queue={name} target={{ state, total }} />}
      </div>
      <div class="results">
        <Loaded live={live}>
          {({ jobs, next, searched }) => (
            <>
              <JobTable
                jobs={jobs}
                mixed={state ? [] : ['state']}
                first={can('manage', name) ? tickColumn(jobs, ticked, tick) : undefined}
                empty={searched === undefined && none}
              />
              {searched !== undefined && (
                <p class="foot">
                  Searched {count(Math.min(searched, total))} of {count(total)} jobs…
                </p>
              )}
              <Pager paging={paging} next={next} />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}

const meanings: Record<JobState, string> = {
  delayed: 'A job is here until its time comes, or between attempts.',
  waiting: 'A job is here while it is ready, and no worker has taken it.',
  blocked: 'A job is here while it waits for its inputs, or for its turn with a key.',
  running: 'A job is here while a worker has it.',
  forwarded: 'A job is here while another node has it.',
  done: 'A job that succeeds stays here for as long as the queue keeps it.',
  dead: 'A job comes here when it has failed for good.',
  cancelled: 'A cancelled job stays here for a while, and can be retried.',
};

function tickColumn(jobs: JobBrief[], ticked: string[], tick: (ids: string[]) => void): Column<JobBrief> {
  const box = (label: string, ids: string[]) => {
    const checked = ids.every((id) => ticked.includes(id));
    const others = ticked.filter((id) => !ids.includes(id));
    return (
      <input
        type="checkbox"
        aria-label={label}
        checked={checked}
        onChange={() => tick(checked ? others : [...others, ...ids])}
      />
    );
  };
  return {
    name: 'Select',
    kind: 'control',
    head: box(
      'Select all on this page',
      jobs.map(({ id }) => id),
    ),
    cell: ({ id }) => box(`Select ${shortId(id)}`, [id]),
  };
}
