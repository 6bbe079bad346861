import { useState } from 'preact/hooks';
import { api } from '../api/client.js';
import { count } from '../lib/format.js';
import { useLive } from '../lib/use-live.js';
import { Keys, KeysButton, type Owner } from './owned-keys.js';
import { Card, Empty, Loaded } from './page.js';
import { Table } from './table.js';
import { Badge, Meter, Time } from './widgets.js';

export function Pools() {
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
