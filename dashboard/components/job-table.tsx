import type { ComponentChildren } from 'preact';
import type { JobBrief } from '../api/messages.js';
import { duration, now, shortId } from '../lib/format.js';
import { jobHref } from '../lib/router.js';
import { type Column, Table } from './table.js';
import { Badge, Progress, Time } from './widgets.js';

interface JobTableProps {
  jobs: JobBrief[];
  /** What differs among these jobs, and so gets a column. */
  mixed: ('queue' | 'state')[];
  first?: Column<JobBrief>;
  empty?: ComponentChildren;
}

const timeNames: Record<string, string> = {
  delayed: 'Due',
  waiting: 'Ready',
  blocked: 'Due',
  running: 'Started',
  forwarded: 'Ready',
};

const timeOf = (job: JobBrief) => job.finishedAt ?? (job.state === 'running' ? job.startedAt : job.runAt);

export function JobTable({ jobs, mixed, first, empty }: JobTableProps) {
  const any = (test: (job: JobBrief) => unknown) => jobs.some(test);
  const hasRun = (job: JobBrief) => job.startedAt !== undefined && ['running', 'done', 'dead'].includes(job.state);
  const hasProgress = ({ state, progress }: JobBrief) => state === 'running' && progress !== undefined;
  return (
    <Table
      rows={jobs}
      keyOf={({ id }) => id}
      empty={empty}
      columns={[
        first ?? false,
        { name: 'Job', kind: 'lead', cell: (job) => <JobLink job={job} /> },
        mixed.includes('queue') && { name: 'Queue', cell: ({ queue }) => queue },
        mixed.includes('state') && { name: 'State', cell: ({ state }) => <Badge tone={state} /> },
        {
          name: 'Payload',
          kind: 'wide',
          cell: ({ data, error, state }) => (
            <>
              {data === undefined ? <span class="muted">Binary or large</span> : <code class="clip">{data}</code>}
              {error && state !== 'done' && <span class="clip alarming">{error}</span>}
            </>
          ),
        },
        any(({ key }) => key) && { name: 'Key', cell: ({ key }) => key && <code class="clip short">{key}</code> },
        any(hasProgress) && {
          name: 'Progress',
          cell: (job) => hasProgress(job) && <Progress json={job.progress ?? ''} />,
        },
        any(({ priority }) => priority) && { name: 'Priority', kind: 'number extra', cell: ({ priority }) => priority },
        any(({ attempt }) => attempt > 1) && { name: 'Attempt', kind: 'number', cell: ({ attempt }) => attempt },
        any(hasRun) && {
          name: 'Ran for',
          kind: 'number extra',
          cell: (job) => hasRun(job) && duration((job.finishedAt ?? now()) - (job.startedAt ?? 0)),
        },
        {
          name: mixed.includes('state') ? 'When' : (timeNames[jobs[0]?.state ?? ''] ?? 'Ended'),
          kind: 'number',
          cell: (job) => <Time at={timeOf(job)} />,
        },
      ]}
    />
  );
}

function JobLink({ job }: { job: JobBrief }) {
  return (
    <a href={jobHref(job)} title={job.id}>
      <code>{shortId(job.id)}</code>
    </a>
  );
}
