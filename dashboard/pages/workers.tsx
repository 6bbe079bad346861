import { useState } from 'preact/hooks';
import { api } from '../api/client.js';
import type { OwnedKeys } from '../api/messages.js';
import { can, canSeeQueues } from '../api/session.js';
import { Badge, Meter, Time } from '../components/bits.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { Pager, usePaging } from '../components/pager.js';
import { Table } from '../components/table.js';
import { count, plural, sum } from '../lib/format.js';
import { queueHref } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';

/** Whose keys are on show, and how to get a page of them. */
interface Owner {
  title: string;
  load(after: number): Promise<OwnedKeys>;
}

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

function Pools() {
  const live = useLive([], () => api.monitor.listPools({}));
  return (
    <Loaded live={live}>
      {({ pools }) =>
        pools.length > 0 ? (
          pools.map((pool) => <Pool key={pool} pool={pool} />)
        ) : (
          <Card title="Pools">
            <Empty title="No worker has joined a pool" code="await wb.placement.join({ id: 'w1', url })">
              A pool gives each key to one live worker. To join one:
            </Empty>
          </Card>
        )
      }
    </Loaded>
  );
}

function Pool({ pool }: { pool: string }) {
  const live = useLive([pool], () => api.pools.listWorkers({ pool }));
  const [owner, show] = useState<Owner>();
  return (
    <Card title={`Pool ${pool}`}>
      <Loaded live={live}>
        {({ workers }) => (
          <Table
            rows={workers}
            keyOf={({ id }) => id}
            columns={[
              { name: 'Worker', kind: 'lead', cell: ({ id }) => id },
              {
                name: 'Status',
                cell: ({ available }) => (
                  <Badge tone={available ? 'good' : 'warn'}>{available ? 'available' : 'unavailable'}</Badge>
                ),
              },
              { name: 'Group', cell: ({ group }) => group },
              {
                name: 'About',
                kind: 'wide',
                cell: ({ url, deployment, labels }) => (
                  <code class="clip">{[url, deployment, ...labels].filter(Boolean).join('  ')}</code>
                ),
              },
              { name: 'Load', cell: ({ loadFactor }) => <Meter share={loadFactor} label="Load" /> },
              {
                name: 'Owns',
                kind: 'number',
                cell: ({ id: worker, keys, capacity }) => (
                  <>
                    {keys === 0 && '0 keys'}
                    <KeysButton
                      keys={keys}
                      owner={{
                        title: `Keys of ${worker}`,
                        load: (after) => api.monitor.listOwnedKeys({ pool, worker, after }),
                      }}
                      show={show}
                    />
                    {capacity !== undefined && <span class="muted"> of {count(capacity)}</span>}
                  </>
                ),
              },
              { name: 'Joined', kind: 'number', cell: ({ joinedAt }) => <Time at={joinedAt} /> },
            ]}
          />
        )}
      </Loaded>
      {owner && <Keys key={owner.title} owner={owner} close={() => show(undefined)} />}
    </Card>
  );
}

function KeysButton({ keys, owner, show }: { keys: number | undefined; owner: Owner; show(owner: Owner): void }) {
  if (!keys) return null;
  return (
    <button type="button" class="link" title={owner.title} onClick={() => show(owner)}>
      {plural(keys, 'key')}
    </button>
  );
}

function Keys({ owner: { title, load }, close }: { owner: Owner; close(): void }) {
  const paging = usePaging(0);
  const live = useLive([paging.cursor], () => load(paging.cursor));
  return (
    <section class="keys" aria-label={title}>
      <div class="section-head">
        <h3>{title}</h3>
        <button type="button" class="quiet" onClick={close}>
          Close
        </button>
      </div>
      <Loaded live={live}>
        {({ keys, next }) => (
          <>
            <ul class="chips">
              {keys.map((key) => (
                <li key={key}>
                  <code>{key}</code>
                </li>
              ))}
            </ul>
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </section>
  );
}
