import { formatDuration } from '../../src/support/duration.js';
import { api } from '../api/client.js';
import { can } from '../api/session.js';
import { dayAndTime } from '../lib/format.js';
import { jobHref, queueHref } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';
import { act } from './feedback.js';
import { Card, Empty, Loaded } from './page.js';
import { Pager, usePaging } from './pager.js';
import { Table } from './table.js';
import { Badge, Time } from './widgets.js';

/** Every schedule, or one queue's if it has any. */
export function Timetable({ queue }: { queue?: string }) {
  const paging = usePaging(0);
  const live = useLive([queue, paging.cursor], () => api.monitor.listTimetable({ queue, from: paging.cursor }));
  if (queue && paging.cursor === 0 && !live.data?.entries.length) return null;

  return (
    <Card title={queue && 'Schedules'}>
      <Loaded live={live}>
        {({ entries, more }) => (
          <>
            <Table
              rows={entries}
              keyOf={(entry) => `${entry.queue}#${entry.name}`}
              empty={
                <Empty title="No schedules" code="await queue.schedule('nightly', { cron: '30 2 * * *' })">
                  A schedule adds a job again and again. Set one with:
                </Empty>
              }
              columns={[
                { name: 'Schedule', kind: 'lead', cell: ({ name }) => name },
                !queue && { name: 'Queue', cell: (entry) => <a href={queueHref(entry.queue)}>{entry.queue}</a> },
                {
                  name: 'Timing',
                  cell: ({ timing: { cron, timezone = 'UTC', everyMs = 0 } = {} }) =>
                    cron ? (
                      <>
                        <code>{cron}</code> <span class="muted">{timezone}</span>
                      </>
                    ) : (
                      `every ${formatDuration(everyMs)}`
                    ),
                },
                { name: 'Next run', cell: ({ nextAt: [at] }) => (at === undefined ? 'never' : <Time at={at} />) },
                {
                  name: 'Coming up',
                  cell: ({ nextAt }) => <span class="muted wraps">{nextAt.map(dayAndTime).join(' · ')}</span>,
                },
                {
                  name: 'Last job',
                  cell: ({ lastJob }) =>
                    lastJob && (
                      <a href={jobHref(lastJob)}>
                        <Badge tone={lastJob.state} />
                      </a>
                    ),
                },
                can('manage') && {
                  name: '',
                  kind: 'number',
                  cell: (entry) =>
                    can('manage', entry.queue) && (
                      <button type="button" class="quiet" onClick={() => remove(entry)}>
                        Remove
                      </button>
                    ),
                },
              ]}
            />
            <Pager paging={paging} next={more ? paging.cursor + entries.length : undefined} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function remove({ queue, name }: { queue: string; name: string }) {
  return act(() => api.schedules.delete({ queue, name }).then(() => `Removed ${name}.`), {
    title: `Remove the schedule ${name}?`,
    detail: 'Its jobs so far stay. An application that sets it when it starts will bring it back.',
    verb: 'Remove',
    harmful: true,
  });
}
