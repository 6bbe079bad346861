import type { Link } from '../api/messages.js';
import { useOutlook } from '../api/outlook.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { usePageOf } from '../components/pager.js';
import { SearchBox, searchText } from '../components/search-box.js';
import { Badge, Facts, Time } from '../components/widgets.js';
import { troubleOf } from '../lib/concerns.js';
import { bytes, count, duration, plural } from '../lib/format.js';
import { queueHref } from '../lib/router.js';

export function LinksPage() {
  const { data, error } = useOutlook();
  const text = searchText().toLowerCase();
  return (
    <Page title="Links" actions={<SearchBox label="Filter by name" />}>
      <Loaded live={{ data: data?.links, error }}>{(links) => <Links key={text} links={links} text={text} />}</Loaded>
    </Page>
  );
}

/** Those that are down come first. */
function Links({ links, text }: { links: Link[]; text: string }) {
  const matches = links.filter(({ name }) => name.toLowerCase().includes(text));
  const [page, pager] = usePageOf(matches.sort((a, b) => Number(a.connected) - Number(b.connected)));
  return (
    <Card>
      {links.length === 0 && (
        <Empty title="No links" code="await wb.link('grpcs://hub:7420', { token, forward: ['scans'] })">
          A link carries jobs, files and state between this node and another, whenever it can connect. Make one with:
        </Empty>
      )}
      {links.length > 0 && matches.length === 0 && <Empty title="No link has that in its name" />}
      {page.map((link) => (
        <LinkPanel key={`${link.name} ${link.node}`} link={link} />
      ))}
      {pager}
    </Card>
  );
}

function LinkPanel({ link }: { link: Link }) {
  const { name, outbound, connected, lastError, lastSeenAt, pendingJobs, pending = pendingJobs } = link;
  const [sent, taken] = outbound ? [link.forward, link.pull] : [link.pull, link.forward];
  return (
    <section class="link-panel" aria-label={name}>
      <div class="card-head">
        <h2>
          <span class="muted">{outbound ? 'To' : 'From'}</span> {name}
        </h2>
        <Badge tone={connected ? 'good' : outbound ? 'bad' : 'warn'}>{connected ? 'connected' : 'down'}</Badge>
      </div>
      {!connected && lastError && <p class="alarming">{troubleOf(link)}</p>}
      <Facts
        facts={{
          Lag: link.lagMs > 0 ? duration(link.lagMs) : 'none',
          'Jobs pending': count(pendingJobs),
          'State pending': outbound && plural(pending - pendingJobs, 'change'),
          Sent: bytes(link.bytesSent),
          Received: bytes(link.bytesReceived),
          'Saved by dedupe': bytes(link.bytesSaved),
          'Last seen': lastSeenAt === undefined ? 'never' : <Time at={lastSeenAt} />,
          Sends: sent.length > 0 && <QueueLinks names={sent} />,
          Takes: taken.length > 0 && <QueueLinks names={taken} />,
          Shares: link.state.length > 0 && <code>{link.state.join(', ')}</code>,
        }}
      />
    </section>
  );
}

function QueueLinks({ names }: { names: string[] }) {
  return (
    <ul class="chips">
      {names.map((name) => (
        <li key={name}>
          <a href={queueHref(name)}>{name}</a>
        </li>
      ))}
    </ul>
  );
}
