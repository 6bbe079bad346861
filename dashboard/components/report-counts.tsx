import type { ValueCount } from '../api/messages.js';
import { count, shortCount, sum, utcDay } from '../lib/format.js';
import { Chart } from './chart.js';
import { Card } from './page.js';
import { usePageOf } from './pager.js';
import { Table } from './table.js';
import { Meter } from './widgets.js';

/** The commonest values get these colours, and the rest share one. */
const tones = ['running', 'done', 'waiting', 'delayed', 'blocked'];

/** An estimate can be below zero. */
const totalOf = (counts: ValueCount[]) => Math.max(0, sum(counts.map(({ count }) => count)));

/** The errors of separate estimates are independent. */
const marginOf = (counts: ValueCount[]) => Math.sqrt(sum(counts.map(({ margin = 0 }) => margin ** 2)));

const labelOf = (json: string) => (json.startsWith('"') && json !== '""' ? JSON.parse(json) : json);

/** Commonest first. */
function ranked(counts: ValueCount[], nameOf: (count: ValueCount) => string) {
  return [...Map.groupBy(counts, nameOf)]
    .map(([name, counts]) => ({ name, counts, total: totalOf(counts) }))
    .sort((a, b) => b.total - a.total);
}

export function ReportCounts({ counts, days }: { counts: ValueCount[]; days: string[] }) {
  const values = ranked(counts, ({ json }) => json);
  const rest = values.slice(tones.length).flatMap((value) => value.counts);
  const groups = values
    .slice(0, tones.length)
    .map(({ name, counts }) => ({ name: labelOf(name).slice(0, 40), counts }));
  if (rest.length > 0) groups.push({ name: 'All others', counts: rest });

  const series = groups.map(({ name, counts }, index) => {
    const byDay = Map.groupBy(counts, ({ day }) => day);
    const values = days.map((day) => totalOf(byDay.get(day) ?? []));
    return { name, tone: tones[index] ?? 'none', values, overall: totalOf(counts) };
  });

  return (
    <>
      <Chart
        title="By day"
        unit="reports a day, in UTC"
        shape="bars"
        times={days.map(Date.parse)}
        series={series}
        format={shortCount}
        formatTime={utcDay}
      />
      <div class="pair">
        <Ranking title="Value" rows={values} labelOf={labelOf} />
        <Ranking title="Crowd" rows={ranked(counts, ({ crowd }) => crowd)} labelOf={(crowd) => crowd || '(none)'} />
      </div>
    </>
  );
}

interface RankingProps {
  title: string;
  rows: ReturnType<typeof ranked>;
  labelOf(name: string): string;
}

function Ranking({ title, rows, labelOf }: RankingProps) {
  const [page, pager] = usePageOf(rows);
  const all = sum(rows.map(({ total }) => total)) || 1;
  return (
    <Card title={`By ${title.toLowerCase()}`}>
      <Table
        rows={page}
        keyOf={({ name }) => name}
        columns={[
          { name: title, kind: 'wide', cell: ({ name }) => <span class="clip">{labelOf(name)}</span> },
          { name: 'Share', cell: ({ total }) => <Meter share={total / all} label="Share" /> },
          {
            name: 'Reports',
            kind: 'number',
            cell: ({ total, counts }) => (
              <>
                {count(total)} {marginOf(counts) > 0 && <span class="muted">± {count(marginOf(counts))}</span>}
              </>
            ),
          },
        ]}
      />
      {pager}
    </Card>
  );
}
