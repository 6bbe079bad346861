import type { Counts, Queue } from '../api/messages.js';
import { type Outlook, useOutlook } from '../api/outlook.js';
import { Attention } from '../components/attention.js';
import { History } from '../components/history.js';
import { Icon } from '../components/icon.js';
import { Card, Loaded, Page } from '../components/page.js';
import { donePerMinute, QueueTable } from '../components/queue-table.js';
import { Tile } from '../components/widgets.js';
import { concernsOf, usedShare } from '../lib/concerns.js';
import { bytes, count, duration, percent, plural, shortCount, sum } from '../lib/format.js';
import { href } from '../lib/router.js';

const queuesShown = 8;

export function OverviewPage() {
  const live = useOutlook();
  const queues = live.data?.queues;
  return (
    <Page title="Overview">
      <Loaded live={live}>{(outlook) => <Summary outlook={outlook} />}</Loaded>
      {queues?.length === 0 && <Busiest queues={queues} />}
      <History />
      {!!queues?.length && <Busiest queues={queues} />}
    </Page>
  );
}

function Summary({ outlook }: { outlook: Outlook }) {
  const { queues, links, disks } = outlook;
  const concerns = concernsOf(outlook);
  const total = (state: keyof Counts) => sum(queues.map(({ counts }) => counts[state]));
  const among = (state: keyof Counts) =>
    `in ${plural(queues.filter(({ counts }) => counts[state] > 0).length, 'queue')}`;
  const oldestMs = queues.reduce((most, { oldestWaitingMs }) => Math.max(most, oldestWaitingMs), 0);

  return (
    <>
      {concerns.length > 0 && <Attention concerns={concerns} />}
      {concerns.length === 0 && links && disks && (
        <p class="card all-clear good">
          <Icon name="good" /> <strong>Nothing needs attention.</strong>
        </p>
      )}
      <dl class="tiles">
        <Tile name="Waiting" value={count(total('waiting'))} note={oldestMs ? `oldest ${duration(oldestMs)}` : ''} />
        <Tile name="Running" value={count(total('running'))} note={total('running') ? among('running') : ''} />
        <Tile name="Done" value={shortCount(sum(queues.map(donePerMinute)))} note="a minute" />
        <Tile name="Dead" value={count(total('dead'))} note={total('dead') ? among('dead') : ''} />
        {disks?.map((disk) => (
          <Tile
            key={disk.holds}
            name={`Disk for ${disk.holds}`}
            value={percent(usedShare(disk))}
            note={`used, ${bytes(disk.freeBytes)} free`}
          />
        ))}
      </dl>
    </>
  );
}

function Busiest({ queues }: { queues: Queue[] }) {
  const weight = ({ counts, doneByMinute }: Queue) => counts.waiting + counts.running + counts.dead + sum(doneByMinute);
  const busiest = new Set(queues.toSorted((a, b) => weight(b) - weight(a)).slice(0, queuesShown));
  const all = queues.length > queuesShown && <a href={href(['queues'])}>All {count(queues.length)}</a>;
  return (
    <Card title={all ? 'Busiest queues' : 'Queues'} aside={all}>
      <QueueTable queues={queues.filter((queue) => busiest.has(queue))} />
    </Card>
  );
}
