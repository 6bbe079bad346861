import { api, downloadUrl } from '../api/client.js';
import { can } from '../api/session.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { Pager, usePaging } from '../components/pager.js';
import { SearchBox, searchText } from '../components/search-box.js';
import { Table } from '../components/table.js';
import { Tile, Time } from '../components/widgets.js';
import { bytes, count, percent, plural } from '../lib/format.js';
import { useLive } from '../lib/use-live.js';

const pageLength = 50;

export function BlobsPage() {
  const text = searchText();
  return (
    <Page title="Blobs" actions={<SearchBox label="A blob's whole name or id" />}>
      {can('admin') && <Totals />}
      <Card>
        <BlobList key={text} text={text} />
      </Card>
    </Page>
  );
}

function Totals() {
  const ratio = (before: number, after: number) => `${(after > 0 ? before / after : 1).toFixed(1)}×`;
  return (
    <Loaded live={useLive([], () => api.monitor.sumBlobs({}))}>
      {({ blobs, bytes: size, chunks, uniqueBytes, storedBytes }) =>
        blobs > 0 && (
          <dl class="tiles">
            <Tile name="Blobs" value={count(blobs)} note={`${bytes(size)} in all`} />
            <Tile
              name="Dedupe ratio"
              value={ratio(size, uniqueBytes)}
              note={`${bytes(uniqueBytes)} in ${plural(chunks, 'chunk')}`}
            />
            <Tile name="Compression" value={ratio(uniqueBytes, storedBytes)} />
            <Tile
              name="Stored"
              value={bytes(storedBytes)}
              note={size > storedBytes ? `${percent(1 - storedBytes / size)} saved` : ''}
            />
          </dl>
        )
      }
    </Loaded>
  );
}

function BlobList({ text }: { text: string }) {
  const paging = usePaging('');
  const live = useLive([paging.cursor], async () => {
    if (!text) return api.blobs.list({ afterId: paging.cursor });
    const { blob } = await api.blobs.stat({ blob: text });
    return { blobs: blob ? [blob] : [], next: '' };
  });
  const none = text ? (
    <Empty title="No blob has that name or id" />
  ) : (
    <Empty title="No blobs yet" code="npx waybill blobs put scan.tif">
      Files that you store, or attach to jobs and keys, are kept here as deduplicated chunks. Try:
    </Empty>
  );

  return (
    <Loaded live={live}>
      {({ blobs, next }) => (
        <>
          <Table
            rows={blobs.slice(0, pageLength)}
            keyOf={({ id }) => id}
            empty={none}
            columns={[
              {
                name: 'Blob',
                kind: 'lead',
                cell: ({ id, names }) => (
                  <a href={downloadUrl(id)} download={names[0] ?? id} title={`Download ${id}`}>
                    <code>{id.slice(0, 12)}</code>
                  </a>
                ),
              },
              {
                name: 'Names',
                kind: 'wide',
                cell: ({ names }) =>
                  names.length > 0 ? <span class="clip">{names.join(', ')}</span> : <span class="muted">Unnamed</span>,
              },
              { name: 'Size', kind: 'number', cell: ({ size }) => bytes(size) },
              { name: 'Stored', kind: 'number', cell: ({ createdAt }) => <Time at={createdAt} /> },
              can('admin') && {
                name: 'Last read',
                kind: 'number extra',
                cell: ({ accessedAt }) => <Time at={accessedAt} />,
              },
            ]}
          />
          <Pager paging={paging} next={blobs.length > pageLength ? blobs[pageLength - 1]?.id : next || undefined} />
        </>
      )}
    </Loaded>
  );
}
