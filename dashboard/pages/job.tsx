import { api } from '../api/client.js';
import type { Job } from '../api/messages.js';
import { Failures } from '../components/failures.js';
import { JobActions } from '../components/job-actions.js';
import { JobTable } from '../components/job-table.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { Pager, usePaging } from '../components/pager.js';
import { FilesCard, ValueCard } from '../components/value.js';
import { Badge, Facts, Progress, Time } from '../components/widgets.js';
import { duration, fullTime, now, plural, second, shortId } from '../lib/format.js';
import { href, queueHref, replace } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';

export function JobPage({ queue, id }: { queue: string; id: string }) {
  const live = useLive(
    [queue, id],
    () => api.queues.get({ queue, id }),
    ({ job }) => job?.state === 'done',
  );
  const job = live.data?.job;
  return (
    <Page
      title={`Job ${shortId(id)}`}
      trail={[
        ['Queues', href(['queues'])],
        [queue, queueHref(queue, job?.state)],
      ]}
      badge={job && <Badge tone={job.state} />}
      actions={
        job && (
          <JobActions
            queue={queue}
            target={{ jobs: [job] }}
            onDone={(action, changed) => action === 'purge' && changed > 0 && replace(queueHref(queue, job.state))}
          />
        )
      }
    >
      <Loaded live={live}>
        {() =>
          job ? (
            <Details job={job} />
          ) : (
            <Card>
              <Empty title="There is no such job">It may have been pruned or purged, or be in another queue.</Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

function Details({ job }: { job: Job }) {
  return (
    <>
      <Card>
        <Facts facts={factsOf(job)} />
      </Card>
      <Failures failures={job.failures} />
      <div class="pair">
        {job.data && <ValueCard title="Payload" name={`${job.id}-payload`} value={job.data} />}
        {job.result && <ValueCard title="Result" name={`${job.id}-result`} value={job.result} />}
        {job.logs.length > 0 && (
          <Card title="Logs">
            <ol class="value logs">
              {job.logs.map(({ at, text }, line) => (
                <li key={line}>
                  <time title={fullTime(at)}>{second(at)}</time> <span>{text}</span>
                </li>
              ))}
            </ol>
          </Card>
        )}
        <FilesCard files={job.files} />
      </div>
      <Relatives job={job} title="Inputs" dependants={false} />
      <Relatives job={job} title="Dependants" dependants />
    </>
  );
}

function factsOf(job: Job) {
  const { state, startedAt, finishedAt, awaiting } = job;
  const time = (at: number | undefined) => at !== undefined && <Time at={at} />;
  const ran = startedAt !== undefined && (state === 'running' || finishedAt !== undefined);
  return {
    Id: <code class="whole">{job.id}</code>,
    Key: job.key && <code>{job.key}</code>,
    'Came from': job.origin,
    'Is with': state === 'forwarded' && 'another node, which has its progress and logs',
    'Waits for': state === 'blocked' && (awaiting ? plural(awaiting, 'input') : 'its turn'),
    Progress: job.progress && <Progress json={job.progress} />,
    Attempt: job.attempt > 0 && job.attempt,
    Priority: job.priority !== 0 && job.priority,
    Added: time(job.createdAt),
    Due: state === 'delayed' && time(job.runAt),
    'Must start': job.attempt === 0 && time(job.startBy),
    Started: time(startedAt),
    Ended: time(finishedAt),
    'Ran for': ran && duration((finishedAt ?? now()) - startedAt),
  };
}

function Relatives({ job: { queue, id }, title, dependants }: { job: Job; title: string; dependants: boolean }) {
  const paging = usePaging(0);
  const from = paging.cursor;
  const live = useLive([id, from], () => api.monitor.listRelatives({ queue, id, dependants, from }));
  if (from === 0 && !live.data?.jobs.length) return null;
  return (
    <Card title={title}>
      <Loaded live={live}>
        {({ jobs, more }) => (
          <>
            <JobTable jobs={[...new Map(jobs.map((job) => [job.id, job])).values()]} mixed={['queue', 'state']} />
            <Pager paging={paging} next={more ? from + jobs.length : undefined} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
