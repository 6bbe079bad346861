import type { ComponentChildren } from 'preact';
import type { JobState } from '../../src/queue/states.js';
import type { Queue } from '../api/messages.js';
import { stalled } from '../lib/concerns.js';
import { capitalize, count, duration, now, shortCount, sum } from '../lib/format.js';
import { queueHref } from '../lib/router.js';
import { Sparkline } from './chart.js';
import { Empty } from './page.js';
import { type Column, Table } from './table.js';
import { Badge } from './widgets.js';

/** Over the last five minutes, of which this one has only begun. */
export const donePerMinute = ({ doneByMinute }: Queue) => sum(doneByMinute.slice(-5)) / (4 + (now() % 60_000) / 60_000);

export function QueueStatus({ queue }: { queue: Queue }) {
  const concern = stalled(queue);
  if (queue.paused) return <Badge tone="warn">paused</Badge>;
  if (queue.cutOff) return <Badge tone="warn">link down</Badge>;
  if (concern) return <Badge tone={concern.tone}>{concern.kind === 'unworked' ? 'no worker' : 'falling behind'}</Badge>;
  if (queue.relayed) return <Badge tone="forwarded">linked</Badge>;
  const busy = queue.counts.running + sum(queue.doneByMinute.slice(-2)) > 0;
  return busy ? <Badge tone="good">working</Badge> : <Badge tone="cancelled">idle</Badge>;
}

const countColumn = (state: JobState, kind: 'number' | 'number extra' = 'number'): Column<Queue> => ({
  name: capitalize(state),
  kind,
  cell: ({ name, counts }) =>
    counts[state] > 0 ? (
      <a class={state === 'dead' ? 'alarming' : 'plain'} href={queueHref(name, state)}>
        {count(counts[state])}
      </a>
    ) : (
      <span class="muted">0</span>
    ),
});

export function QueueTable({ queues, empty = <NoQueues /> }: { queues: Queue[]; empty?: ComponentChildren }) {
  const any = (state: JobState) => queues.some(({ counts }) => counts[state] > 0);
  return (
    <Table
      rows={queues}
      keyOf={({ name }) => name}
      empty={empty}
      columns={[
        { name: 'Queue', kind: 'lead', cell: ({ name }) => <a href={queueHref(name)}>{name}</a> },
        { name: 'Status', cell: (queue) => <QueueStatus queue={queue} /> },
        countColumn('waiting'),
        countColumn('running'),
        any('delayed') && countColumn('delayed', 'number extra'),
        any('blocked') && countColumn('blocked', 'number extra'),
        any('forwarded') && countColumn('forwarded', 'number extra'),
        countColumn('dead'),
        countColumn('done', 'number extra'),
        {
          name: 'Oldest',
          kind: 'number extra',
          cell: ({ counts, oldestWaitingMs }) => counts.waiting > 0 && duration(oldestWaitingMs),
        },
        {
          name: 'Done a minute',
          kind: 'number extra',
          cell: (queue) => (
            <span class="trend">
              {shortCount(donePerMinute(queue))} <Sparkline tone="done" values={queue.doneByMinute.slice(0, -1)} />
            </span>
          ),
        },
      ]}
    />
  );
}

function NoQueues() {
  return (
    <Empty title="No queues yet" code={`npx waybill add emails '{"to":"ops"}'`}>
      A queue appears with its first job or worker. Try:
    </Empty>
  );
}
