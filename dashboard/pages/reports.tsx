import { api } from '../api/client.js';
import { countReports, maxCounts } from '../api/count-reports.js';
import type { Topic } from '../api/messages.js';
import { Card, Empty, Loaded, Page } from '../components/page.js';
import { ReportCounts } from '../components/report-counts.js';
import { chosen, Segments } from '../components/segments.js';
import { count, now, plural } from '../lib/format.js';
import { hrefWith } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';

const spans = ['30d', '90d', '365d'];
const dayMs = 86_400_000;

export function ReportsPage() {
  const live = useLive([], () => api.analyzer.listTopics({}));
  const topics = live.data?.topics ?? [];
  const name = chosen(
    'topic',
    topics.map(({ name }) => name),
  );
  const topic = topics.find((each) => each.name === name);

  return (
    <Page title="Reports" actions={topic && <Segments label="Time span" name="span" choices={spans} />}>
      <Loaded live={live}>
        {() =>
          topic ? (
            <>
              <nav class="card tabs" aria-label="Topics">
                {topics.map((each) => (
                  <a key={each.name} href={hrefWith({ topic: each.name })} aria-current={each === topic}>
                    {each.name} <span class="tally">{count(each.reports)}</span>
                  </a>
                ))}
              </nav>
              <TopicCounts key={name} topic={topic} />
            </>
          ) : (
            <Card>
              <Empty title="No topics" code="await wb.analyzer.configure('app/theme')">
                An analyzer counts the anonymous reports that shufflers release to it. Declare a topic with:
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

function TopicCounts({ topic: { name, reports, setAside, randomize } }: { topic: Topic }) {
  const length = Number.parseInt(chosen('span', spans), 10);
  const days = Array.from({ length }, (_, index) =>
    new Date(now() - (length - 1 - index) * dayMs).toISOString().slice(0, 10),
  );
  const [from = ''] = days;
  // Counts change only with a release, which also changes `reports`.
  const live = useLive(
    [from, reports],
    () => countReports(name, from),
    () => true,
  );

  return (
    <Loaded live={live}>
      {(counts) => (
        <>
          {counts.length > 0 ? (
            <ReportCounts counts={counts} days={days} />
          ) : (
            <Card>
              <Empty title={`No reports in the last ${length} days`}>
                They come when a shuffler releases them, once a crowd has reached its threshold.
              </Empty>
            </Card>
          )}
          {counts.length >= maxCounts && (
            <p class="alarming">There are too many values to chart, so the latest days are left out.</p>
          )}
          {randomize && (
            <p class="muted">Senders randomize this topic, so these are estimates, with margins of 95% confidence.</p>
          )}
          {setAside > 0 && <p class="muted">{plural(setAside, 'report')} could not be opened, and went uncounted.</p>}
        </>
      )}
    </Loaded>
  );
}
