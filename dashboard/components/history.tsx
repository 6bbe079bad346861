import { spans } from '../../src/monitor/spans.js';
import { api } from '../api/client.js';
import type { HistoryResponse } from '../api/messages.js';
import { dayAndTime, duration, minute, second, shortCount, sum } from '../lib/format.js';
import { useLive } from '../lib/use-live.js';
import { Chart, roundUpCount } from './chart.js';
import { Loaded } from './page.js';
import { chosen, Segments } from './segments.js';

const spanNames = Object.keys(spans);

/** Of one queue, or of all that the viewer may see. */
export function History({ queue }: { queue?: string }) {
  const span = chosen('span', spanNames);
  const live = useLive([queue, span], () => api.monitor.readHistory({ queue, span }));
  const formatTime = { '15m': second, '2h': minute }[span] ?? dayAndTime;

  return (
    <section class="history" aria-label="Activity">
      <div class="section-head">
        <h2>Activity</h2>
        <Segments label="Time span" name="span" choices={spanNames} />
      </div>
      <Loaded live={live}>{(history) => <Charts {...history} formatTime={formatTime} />}</Loaded>
    </section>
  );
}

function Charts({ stepMs, points, formatTime }: HistoryResponse & { formatTime(time: number): string }) {
  const shared = { times: points.map(({ at }) => at), formatTime };
  const of = (name: 'done' | 'dead' | 'backlog') => points.map((point) => point[name]);
  const timed = points.filter(({ meanWaitMs }) => meanWaitMs !== undefined);
  const meanMs = sum(timed.map(({ done, meanWaitMs = 0 }) => done * meanWaitMs)) / sum(timed.map(({ done }) => done));
  const maxMs = Math.max(...timed.map(({ maxWaitMs = 0 }) => maxWaitMs));

  return (
    <div class="charts">
      <Chart
        {...shared}
        title="Throughput"
        unit={`jobs per ${duration(stepMs)}`}
        shape="bars"
        series={[
          { name: 'Done', tone: 'done', values: of('done'), overall: sum(of('done')) },
          { name: 'Dead', tone: 'dead', values: of('dead'), overall: sum(of('dead')) },
        ]}
        format={shortCount}
      />
      <Chart
        {...shared}
        title="Backlog"
        unit="waiting or blocked"
        shape="lines"
        series={[{ name: 'Jobs', tone: 'waiting', values: of('backlog'), overall: points.at(-1)?.backlog }]}
        format={shortCount}
      />
      <Chart
        {...shared}
        title="Wait time"
        unit="from ready to started"
        shape="lines"
        series={[
          {
            name: 'Longest',
            tone: 'delayed',
            values: points.map(({ maxWaitMs }) => maxWaitMs),
            overall: timed[0] && maxMs,
          },
          {
            name: 'Mean',
            tone: 'running',
            values: points.map(({ meanWaitMs }) => meanWaitMs),
            overall: timed[0] && meanMs,
          },
        ]}
        format={duration}
        roundUp={roundUpDuration}
      />
    </div>
  );
}

function roundUpDuration(ms: number): number {
  const unitMs = [86_400_000, 3_600_000, 60_000, 1000].find((size) => ms > size) ?? 1;
  return roundUpCount(ms / unitMs) * unitMs;
}
