import { spans } from '../../src/monitor/spans.js';
import { api } from '../api/client.js';
import { dayAndTime, duration, minute, second, shortCount, sum } from '../lib/format.js';
import { hrefWith, route } from '../lib/router.js';
import { useLive } from '../lib/use-live.js';
import { Chart, roundUpCount } from './chart.js';
import { Loaded } from './page.js';

/** Of one queue, or of all that the viewer may see. */
export function History({ queue }: { queue?: string }) {
  const names = Object.keys(spans);
  const span = names.find((name) => name === route.value.query.span) ?? '15m';
  const live = useLive([queue, span], () => api.monitor.readHistory({ queue, span }));
  const formatTime = { '15m': second, '2h': minute }[span] ?? dayAndTime;

  return (
    <section class="history" aria-label="Activity">
      <div class="section-head">
        <h2>Activity</h2>
        <nav class="segments" aria-label="Time span">
          {names.map((name) => (
            <a key={name} href={hrefWith({ span: name })} aria-current={name === span}>
              {name}
            </a>
          ))}
        </nav>
      </div>
      <Loaded live={live}>
        {({ stepMs, points }) => {
          const shared = { times: points.map(({ at }) => at), formatTime };
          const of = (name: keyof (typeof points)[number]) => points.map((point) => point[name]);
          return (
            <div class="charts">
              <Chart
                {...shared}
                title="Throughput"
                unit={`jobs per ${duration(stepMs)}`}
                shape="bars"
                series={[
                  { name: 'Done', tone: 'done', values: of('done') },
                  { name: 'Dead', tone: 'dead', values: of('dead') },
                ]}
                format={shortCount}
                summarize={sum}
              />
              <Chart
                {...shared}
                title="Backlog"
                unit="waiting or blocked"
                shape="lines"
                series={[{ name: 'Jobs', tone: 'waiting', values: of('backlog') }]}
                format={shortCount}
                summarize={(values) => values.at(-1)}
              />
              <Chart
                {...shared}
                title="Wait time"
                unit="from ready to started"
                shape="lines"
                series={[
                  { name: 'Mean', tone: 'running', values: of('meanWaitMs') },
                  { name: 'Longest', tone: 'delayed', values: of('maxWaitMs') },
                ]}
                format={duration}
                roundUp={roundUpDuration}
                summarize={(values) => values.at(-1)}
              />
            </div>
          );
        }}
      </Loaded>
    </section>
  );
}

function roundUpDuration(ms: number): number {
  const unitMs = [86_400_000, 3_600_000, 60_000, 1000].find((size) => ms > size) ?? 1;
  return roundUpCount(ms / unitMs) * unitMs;
}
