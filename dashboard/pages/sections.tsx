import type { VNode } from 'preact';
import { can, canSeeQueues } from '../api/session.js';
import type { IconName } from '../components/icon.js';
import { Card, Empty, Page } from '../components/page.js';
import { Timetable } from '../components/timetable.js';
import { capitalize } from '../lib/format.js';
import { href, type Route } from '../lib/router.js';
import { BlobsPage } from './blobs.js';
import { JobPage } from './job.js';
import { LinksPage } from './links.js';
import { OverviewPage } from './overview.js';
import { QueuePage } from './queue.js';
import { QueuesPage } from './queues.js';
import { ReportsPage } from './reports.js';
import { EntryPage, StatePage } from './state.js';
import { WorkersPage } from './workers.js';

interface Section {
  name: IconName;
  allowed(): boolean;
  /** The rights that `allowed` looks for. */
  needs: string;
  /** Takes the parts of the address after the section's name. */
  page(...parts: (string | undefined)[]): VNode;
}

const ofQueues = { allowed: canSeeQueues, needs: 'inspect or manage' };

export const sections: Section[] = [
  { name: 'overview', ...ofQueues, page: () => <OverviewPage /> },
  {
    name: 'queues',
    ...ofQueues,
    page(queue, id) {
      if (!queue) return <QueuesPage />;
      return id ? <JobPage queue={queue} id={id} /> : <QueuePage name={queue} />;
    },
  },
  {
    name: 'schedules',
    ...ofQueues,
    page: () => (
      <Page title="Schedules">
        <Timetable />
      </Page>
    ),
  },
  {
    name: 'workers',
    allowed: () => canSeeQueues() || can('assign'),
    needs: 'inspect, manage or assign',
    page: () => <WorkersPage />,
  },
  { name: 'links', allowed: () => can('admin'), needs: 'admin', page: () => <LinksPage /> },
  {
    name: 'state',
    allowed: () => can('read'),
    needs: 'read',
    page: (key) => (key ? <EntryPage name={key} /> : <StatePage />),
  },
  {
    name: 'blobs',
    allowed: () => can('add') || can('work') || can('write'),
    needs: 'add, work or write',
    page: () => <BlobsPage />,
  },
  { name: 'reports', allowed: () => can('analyze'), needs: 'analyze', page: () => <ReportsPage /> },
];

export function pageFor({ parts: [name, ...parts] }: Route): VNode {
  const first = sections.find(({ allowed }) => allowed()) ?? sections[0];
  const section = name ? sections.find((each) => each.name === name) : first;
  if (section?.allowed()) return section.page(...parts);
  return (
    <Page title={section ? capitalize(section.name) : 'Not found'}>
      <Card>
        {section ? (
          <Empty title="Your token may not see this">It needs {section.needs}. Sign out to use another.</Empty>
        ) : (
          <Empty title="There is no such page">
            <a href={href([])}>Go to the start</a>
          </Empty>
        )}
      </Card>
    </Page>
  );
}
