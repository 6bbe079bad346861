import { jobStates } from '../../src/queue/states.js';
import { foreverMs, formatDuration } from '../../src/support/duration.js';
import { api } from '../api/client.js';
import type { Counts, Queue } from '../api/messages.js';
import { useOutlook } from '../api/outlook.js';
import { can } from '../api/session.js';
import { Attention } from '../components/attention.js';
import { act } from '../components/feedback.js';
import { History } from '../components/history.js';
import { JobList } from '../components/job-list.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { QueueStatus } from '../components/queue-table.js';
import { Timetable } from '../components/timetable.js';
import { Facts } from '../components/widgets.js';
import { stalled } from '../lib/concerns.js';
import { count, plural } from '../lib/format.js';
import { href } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';

export function QueuePage({ name }: { name: string }) {
  const outlook = useOutlook();
  const trail: [string, string][] = [['Queues', href(['queues'])]];
  if (!can('inspect', name) && !can('manage', name)) {
    return (
      <Page title={name} trail={trail}>
        <Card>
          <Empty title="Your token may not see this queue">It needs inspect or manage on it.</Empty>
        </Card>
      </Page>
    );
  }

  const queue = outlook.data?.queues.find((each) => each.name === name) ?? unused(name);
  const concern = stalled(queue);
  return (
    <Page
      title={name}
      trail={trail}
      badge={outlook.data && <QueueStatus queue={queue} />}
      actions={outlook.data && can('manage', name) && <PauseButton queue={queue} />}
    >
      {concern && <Attention concerns={[{ ...concern, href: undefined }]} />}
      <History queue={name} />
      <Loaded live={outlook}>{() => <JobList queue={queue} />}</Loaded>
      <Timetable queue={name} />
      <Settings queue={queue} />
    </Page>
  );
}

/** A queue needs no creating, so any name is one. */
function unused(name: string): Queue {
  const counts = Object.fromEntries(jobStates.map((state) => [state, 0])) as Counts;
  return {
    name,
    counts,
    paused: false,
    relayed: false,
    cutOff: false,
    processes: 0,
    oldestWaitingMs: 0,
    doneByMinute: [],
    backlogByMinute: [],
  };
}

function PauseButton({ queue: { name, paused } }: { queue: Queue }) {
  async function toggle() {
    await api.queues.configure({ queue: name, set: { paused: !paused } });
    return paused ? `Resumed ${name}.` : `Paused ${name}. Running jobs will finish, and no more will start.`;
  }
  return (
    <button type="button" class={paused ? 'primary' : undefined} onClick={() => act(toggle)}>
      {paused ? 'Resume' : 'Pause'}
    </button>
  );
}

function Settings({ queue: { name, processes } }: { queue: Queue }) {
  const live = useLive([name], () => api.monitor.getSettings({ queue: name }));
  const time = (ms = 0) => (ms >= foreverMs ? 'forever' : formatDuration(ms).replace(/^0w$/, '0'));
  const rate = (limit?: { max: number; perMs: number }) => limit && `${count(limit.max)} per ${time(limit.perMs)}`;
  return (
    <Card title="Settings">
      <Loaded live={live}>
        {(settings) => (
          <Facts
            facts={{
              'Worked by': <a href={href(['workers'])}>{plural(processes, 'process', 'processes')}</a>,
              Attempts: settings.attempts,
              Backoff: `${time(settings.backoffDelayMs)} × ${settings.backoffFactor}, up to ${time(settings.backoffMaxMs)}`,
              Timeout: settings.timeoutMs ? time(settings.timeoutMs) : 'none',
              'Running at once': settings.globalConcurrency && `at most ${count(settings.globalConcurrency)}`,
              'Rate limit': rate(settings.rateLimit),
              'Rate limit for a key': rate(settings.keyRateLimit),
              Keys: settings.sticky && 'sticky',
              'Keeps done': time(settings.keepDoneMs),
              'Keeps cancelled': time(settings.keepCancelledMs),
              'Keeps dead': time(settings.keepDeadMs),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}
