import { useState } from 'preact/hooks';
import { api } from '../api/client.js';
import { can, canSeeQueues } from '../api/session.js';
import { Keys, KeysButton, type Owner } from '../components/owned-keys.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { Pools } from '../components/pools.js';
import { Table } from '../components/table.js';
import { Time } from '../components/widgets.js';
import { count, sum } from '../lib/format.js';
import { queueHref } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';

const queuesShown = 12;

export function WorkersPage() {
  return (
    <Page title="Workers">
      {canSeeQueues() && <Processes />}
      {can('assign') && <Pools />}
    </Page>
  );
}

function Processes() {
  const live = useLive([], () => api.monitor.listProcesses({}));
  const [owner, show] = useState<Owner>();
  return (
    <Card title="Working on queues">
      <Loaded live={live}>
        {({ processes }) => (
          <Table
            rows={processes}
            keyOf={({ clientId }) => String(clientId)}
            empty={
              <Empty title="No process is working a queue" code="npx waybill work emails -- ./send-email">
                A worker over HTTP keeps no heartbeat, and isn't listed. To start one:
              </Empty>
            }
            columns={[
              { name: 'Process', kind: 'lead', cell: ({ label, clientId }) => label || clientId },
              {
                name: 'Queues',
                kind: 'wide',
                cell: ({ queues, label, clientId }) => (
                  <ul class="chips">
                    {queues.slice(0, queuesShown).map(({ name: queue, keys }) => (
                      <li key={queue}>
                        <a href={queueHref(queue, 'running')}>{queue}</a>
                        <KeysButton
                          keys={keys}
                          owner={{
                            title: `Keys of ${queue} at ${label}`,
                            load: (after) => api.monitor.listStickyKeys({ queue, clientId, after }),
                          }}
                          show={show}
                        />
                      </li>
                    ))}
                    {queues.length > queuesShown && <li>and {count(queues.length - queuesShown)} more</li>}
                  </ul>
                ),
              },
              {
                name: 'Running',
                kind: 'number',
                cell: ({ queues }) => count(sum(queues.map(({ running }) => running))),
              },
              { name: 'Started', kind: 'number', cell: ({ since }) => <Time at={since} /> },
              { name: 'Heartbeat', kind: 'number', cell: ({ lastBeatAt }) => <Time at={lastBeatAt} /> },
            ]}
          />
        )}
      </Loaded>
      {owner && <Keys key={owner.title} owner={owner} close={() => show(undefined)} />}
    </Card>
  );
}
