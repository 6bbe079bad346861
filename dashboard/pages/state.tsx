import { api } from '../api/client.js';
import type { Entry } from '../api/messages.js';
import { can } from '../api/session.js';
import { act } from '../components/feedback.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { Pager, usePaging } from '../components/pager.js';
import { SearchBox, searchText } from '../components/search-box.js';
import { Table } from '../components/table.js';
import { FilesCard, ValueCard } from '../components/value.js';
import { Facts, Time } from '../components/widgets.js';
import { href, replace } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';

const pageLength = 50;

const changedAt = ({ stamp }: Entry) => Math.floor(stamp / 1024);
const underHref = (parts: string[]) => href(['state'], { q: parts.length > 0 ? `${parts.join('/')}/` : '' });

/** Text with no wildcard is the start of a key. */
function expressionOf(text: string): string {
  if (text.includes('*')) return text;
  if (text === '' || text.endsWith('/')) return `${text}**`;
  // No wildcard matches in a part that starts with @.
  return /(^|\/)@[^/]*$/.test(text) ? `${text}/**` : `${text}$*/**`;
}

export function StatePage() {
  const text = searchText();
  return (
    <Page title="State" actions={<SearchBox label="The start of a key, or site/*/status" />}>
      <Card>
        <Entries key={text} text={text} />
      </Card>
    </Page>
  );
}

function Entries({ text }: { text: string }) {
  const paging = usePaging('');
  const live = useLive([paging.cursor], () =>
    api.state.list({ expression: expressionOf(text), afterKey: paging.cursor }),
  );
  const none = text ? (
    <Empty title="No key matches">In an expression, * stands for one part of a key, and ** for any number.</Empty>
  ) : (
    <Empty title="No keys yet" code={`npx waybill state put config/theme '"dark"'`}>
      State is keys and values that converge across linked nodes. Try:
    </Empty>
  );

  return (
    <Loaded live={live}>
      {({ entries, more }) => {
        const page = entries.slice(0, pageLength);
        return (
          <>
            <Table
              rows={page}
              keyOf={({ key }) => key}
              empty={none}
              columns={[
                { name: 'Key', kind: 'lead', cell: ({ key }) => <KeyPath name={key} /> },
                {
                  name: 'Value',
                  kind: 'wide',
                  cell: ({ json }) =>
                    json ? <code class="clip">{json.slice(0, 200)}</code> : <span class="muted">Binary</span>,
                },
                page.some(({ expiresAt }) => expiresAt) && {
                  name: 'Expires',
                  kind: 'number',
                  cell: ({ expiresAt }) => <Time at={expiresAt} />,
                },
                { name: 'Changed', kind: 'number', cell: (entry) => <Time at={changedAt(entry)} /> },
              ]}
            />
            <Pager paging={paging} next={more || entries.length > pageLength ? page.at(-1)?.key : undefined} />
          </>
        );
      }}
    </Loaded>
  );
}

/** Each part but the last leads to the keys under it. */
function KeyPath({ name }: { name: string }) {
  const parts = name.split('/');
  return (
    <code>
      {parts.slice(0, -1).map((part, index) => (
        <a key={index} class="muted" tabIndex={-1} href={underHref(parts.slice(0, index + 1))}>
          {part}/
        </a>
      ))}
      <a href={href(['state', name])} aria-label={name}>
        {parts.at(-1)}
      </a>
    </code>
  );
}

export function EntryPage({ name }: { name: string }) {
  const live = useLive([name], () => api.state.get({ keys: [name] }));
  const entry = live.data?.entries[0];
  const above = name.split('/').slice(0, -1);

  async function remove() {
    await api.state.write({ writes: [{ key: name }] });
    replace(underHref(above));
    return `Deleted ${name}.`;
  }
  const detail = "It is deleted on linked nodes too. This can't be undone.";

  return (
    <Page
      title={name}
      trail={['State', ...above].map((part, depth) => [part, underHref(above.slice(0, depth))])}
      actions={
        entry &&
        can('write', name) && (
          <button
            type="button"
            onClick={() => act(remove, { title: `Delete ${name}?`, detail, verb: 'Delete', harmful: true })}
          >
            Delete
          </button>
        )
      }
    >
      <Loaded live={live}>
        {() =>
          entry ? (
            <>
              <Card>
                <Facts
                  facts={{
                    Changed: <Time at={changedAt(entry)} />,
                    Expires: entry.expiresAt ? <Time at={entry.expiresAt} /> : 'never',
                    'Written on node': <code class="whole">{entry.node}</code>,
                  }}
                />
              </Card>
              <ValueCard title="Value" name={name} value={entry} />
              <FilesCard files={entry.files} />
            </>
          ) : (
            <Card>
              <Empty title="There is no such key">It may have expired, or been deleted.</Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
