import { api } from '../api/client.js';
import type { Queue } from '../api/messages.js';
import { useOutlook } from '../api/outlook.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { usePageOf } from '../components/pager.js';
import { QueueTable } from '../components/queue-table.js';
import { SearchBox, searchText } from '../components/search-box.js';
import { jobHref } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';

export function QueuesPage() {
  const outlook = useOutlook();
  const text = searchText().toLowerCase();
  const isId = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(text);
  return (
    <Page title="Queues" actions={<SearchBox label="Filter by name, or paste a job's id" />}>
      <Card>
        <Loaded live={outlook}>
          {({ queues }) => {
            const matches = queues.filter(({ name }) => name.toLowerCase().includes(text));
            if (matches.length > 0 || !text) return <Queues key={text} queues={matches} />;
            return isId ? <FoundJob id={text} /> : <Empty title="No queue has that in its name" />;
          }}
        </Loaded>
      </Card>
    </Page>
  );
}

function Queues({ queues }: { queues: Queue[] }) {
  const [page, pager] = usePageOf(queues);
  return (
    <>
      <QueueTable queues={page} />
      {pager}
    </>
  );
}

function FoundJob({ id }: { id: string }) {
  const live = useLive([id], () => api.monitor.locateJob({ id }));
  return (
    <Loaded live={live}>
      {({ queue }) =>
        queue ? (
          <Empty title={`That job is in ${queue}`}>
            <a href={jobHref({ queue, id })}>Open the job</a>
          </Empty>
        ) : (
          <Empty title="No job has that id">It may have been pruned or purged.</Empty>
        )
      }
    </Loaded>
  );
}
