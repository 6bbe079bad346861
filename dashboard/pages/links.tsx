import type { Link } from '../api/messages.js';
import { useOutlook } from '../api/outlook.js';
import { Badge, Time } from '../components/bits.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { usePageOf } from '../components/pager.js';
import { Table } from '../components/table.js';
import { bytes } from '../lib/format.js';

export function LinksPage() {
  return (
    <Page title="Links">
      <Loaded live={useOutlook()}>{({ links }) => <Links links={links} />}</Loaded>
    </Page>
  );
}

function Links({ links }: { links: Link[] }) {
  const [page, pager] = usePageOf(links.toSorted((a, b) => Number(a.connected) - Number(b.connected)));
  return (
    <Card>
      <Table
        rows={page}
        keyOf={({ name, node }) => `${name} ${node}`}
        empty={
          <Empty title="No links" code="await wb.link('grpcs://hub:7420', { token, state: ['config/**'] })">
            A link carries jobs, files and state between this node and another, whenever it can connect. Make one with:
          </Empty>
        }
        columns={[
          { name: 'Link', kind: 'lead', cell: ({ name }) => name },
          {
            name: 'Status',
            cell: ({ connected, outbound }) => (
              <Badge tone={connected ? 'good' : outbound ? 'bad' : 'warn'}>{connected ? 'connected' : 'down'}</Badge>
            ),
          },
          {
            name: 'Carries',
            kind: 'wide',
            cell: ({ state, connected, lastError }) => (
              <>
                <code class="clip">{state.join('  ')}</code>
                {!connected && lastError && <span class="alarming wraps">{lastError.message}</span>}
              </>
            ),
          },
          { name: 'Sent', kind: 'number', cell: ({ bytesSent }) => bytes(bytesSent) },
          { name: 'Received', kind: 'number', cell: ({ bytesReceived }) => bytes(bytesReceived) },
          {
            name: 'Last seen',
            kind: 'number',
            cell: ({ lastSeenAt }) => (lastSeenAt ? <Time at={lastSeenAt} /> : 'never'),
          },
        ]}
      />
      {pager}
    </Card>
  );
}
