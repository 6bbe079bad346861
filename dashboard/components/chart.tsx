import { useState } from 'preact/hooks';
import { sum } from '../lib/format.js';
import { Card } from './page.js';

export interface Series {
  name: string;
  /** A class that sets the colour. */
  tone: string;
  /** One for each time, where it is known. */
  values: (number | undefined)[];
  /** What the legend says while no time is pointed at. */
  overall: number | undefined;
}

interface ChartProps {
  title: string;
  unit?: string;
  /** Bars are stacked. */
  shape: 'bars' | 'lines';
  times: number[];
  series: Series[];
  format(value: number): string;
  formatTime(time: number): string;
  /** The height of the scale, given the highest value. */
  roundUp?(highest: number): number;
}

/** An even number, so that the middle line has a whole one. */
export function roundUpCount(highest: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, highest)));
  return (
    [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= highest && top % 2 === 0) ?? 2
  );
}

/** The legend reads out the time that the pointer or the arrow keys choose. */
export function Chart(props: ChartProps) {
  const { title, unit, shape, times, series, format, formatTime, roundUp = roundUpCount } = props;
  const [chosen, choose] = useState<number>();
  const last = times.length - 1;
  const heights = times.map((_, index) => series.map(({ values }) => values[index] ?? 0));
  const top = roundUp(Math.max(0, ...(shape === 'bars' ? heights.map(sum) : heights.flat())));
  const readings = series.map(({ name, tone, values, overall }) => {
    const value = chosen === undefined ? overall : values[chosen];
    return { name, tone, text: value === undefined ? 'none' : format(value) };
  });
  const when = chosen === undefined ? undefined : formatTime(times[chosen] ?? 0);

  const moveTo = (index: number) => choose(Math.max(0, Math.min(last, index)));
  function onKey(event: KeyboardEvent) {
    const from = chosen ?? last + 1;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    moveTo(to);
  }

  return (
    <Card title={title} aside={<span class="muted">{when ?? unit}</span>}>
      <div class="chart">
        <ul class="legend">
          {readings.map(({ name, tone, text }) => (
            <li key={tone} class={`dot ${tone}`}>
              {name} <strong>{text}</strong>
            </li>
          ))}
        </ul>
        <div class="scale" aria-hidden="true">
          <span>{format(top)}</span>
          <span>{format(top / 2)}</span>
          <span>0</span>
        </div>
        <div
          class="plot"
          role="slider"
          tabIndex={0}
          aria-label={title}
          aria-valuemax={last}
          aria-valuenow={chosen ?? last}
          aria-valuetext={[when, ...readings.map(({ name, text }) => `${name} ${text}`)].filter(Boolean).join(', ')}
          onKeyDown={onKey}
          onBlur={() => choose(undefined)}
          onPointerLeave={() => choose(undefined)}
          onPointerMove={({ offsetX, currentTarget }) =>
            moveTo(Math.floor((offsetX / currentTarget.clientWidth) * times.length))
          }
        >
          <svg viewBox={`0 0 ${times.length} 100`} preserveAspectRatio="none" aria-hidden="true">
            <path class="grid" d={[0, 50, 100].map((y) => `M0 ${y}H${times.length}`).join('')} />
            {chosen !== undefined && <rect class="cursor" x={chosen} width="1" height="100" />}
            {series.map(({ tone, values }, level) => (
              <g key={tone} class={tone}>
                {shape === 'bars' ? (
                  <Bars stacks={heights} level={level} top={top} />
                ) : (
                  <Line values={values} top={top} />
                )}
              </g>
            ))}
          </svg>
        </div>
        <div class="times" aria-hidden="true">
          {[...new Set([0, last >> 1, last])].map((index) => (
            <span key={index}>{formatTime(times[index] ?? 0)}</span>
          ))}
        </div>
      </div>
    </Card>
  );
}

function Bars({ stacks, level, top }: { stacks: number[][]; level: number; top: number }) {
  const bars = stacks.map((stack, x) => {
    if (!stack[level]) return '';
    // One dead job among thousands must still show.
    const height = Math.max(1.5, (100 * (stack[level] ?? 0)) / top);
    return `M${x + 0.12} ${100 - (100 * sum(stack.slice(0, level))) / top}h.76v${-height}h-.76z`;
  });
  return <path class="bars" d={bars.join('')} />;
}

function Line({ values, top }: { values: Series['values']; top: number }) {
  const points = values.flatMap((value, x) => (value === undefined ? [] : [[x + 0.5, 100 - (100 * value) / top]]));
  if (points.length === 0) return null;
  const trace = `M${points.join('L')}h0`;
  return (
    <>
      <path class="area" d={`${trace}V100H${points[0]?.[0]}z`} />
      <path class={points.length === 1 ? 'line lone' : 'line'} d={trace} />
    </>
  );
}

export function Sparkline({ values, tone }: { values: number[]; tone: string }) {
  const top = Math.max(...values);
  return (
    <svg class={`sparkline ${tone}`} viewBox={`0 0 ${values.length} 100`} preserveAspectRatio="none" aria-hidden="true">
      {top > 0 && <Line values={values} top={top} />}
    </svg>
  );
}
