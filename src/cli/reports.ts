import type { Days, Duration, PrivacyLevel, ReportCount, Waybill } from '../index.js';
import { isDay } from '../shuffler/format/days.js';
import { demand, hasCode } from '../support/errors.js';
import { check, oneOf } from '../support/options.js';
import { csvLine } from './csv.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { print, table, toJson } from './terminal.js';

type Flags = SharedFlags & Days & { csv?: boolean; privacy?: boolean };
type Row = (string | number)[];

export function show(topic: string | undefined, flags: Flags): Promise<void> {
  const { from, to, csv, privacy } = flags;
  demand(topic !== undefined || !(from || to || csv || privacy), 'Name a topic, as in waybill reports app/theme');
  demand(!(csv && flags.json), 'Give --csv or --json, not both');
  for (const day of [from, to]) demand(day === undefined || isDay(day), '--from and --to take a day, as in 2030-01-31');
  return withWaybill(flags, briefly, async (waybill) => {
    if (topic === undefined) return printTopics(waybill, flags);
    const levels = await waybill.analyzer.privacy(topic, { from, to });
    if (privacy) return printLevels(levels, flags);
    await printCounts(await waybill.analyzer.counts(topic, { from, to }), flags);
    if (flags.json || csv || levels.length === 0) return;
    const { epsilon, delta } = levels.reduce((a, b) => (b.epsilon > a.epsilon ? b : a));
    await print(
      `\nCounts are estimates, with 95% margins. Privacy: epsilon ${epsilon.toFixed(5)} or less, delta ${delta}.`,
    );
  });
}

export async function key(role: string, flags: SharedFlags & { rotate?: boolean; overlap?: Duration }): Promise<void> {
  const { rotate, overlap } = flags;
  const owner = check(oneOf(['shuffler', 'analyzer']), role, 'The role');
  demand(!!rotate || overlap === undefined, '--overlap goes with --rotate');
  const publicKey = await withWaybill(flags, briefly, (waybill) =>
    rotate ? waybill[owner].rotateKey({ overlap }) : waybill[owner].publicKey(),
  );
  return print(flags.json ? toJson({ [owner]: publicKey }) : publicKey);
}

function printCounts(counts: ReportCount[], flags: Flags): Promise<void> {
  const figures = counts[0]?.margin === undefined ? (['count'] as const) : (['count', 'margin', 'observed'] as const);
  const cellOf = (value: unknown) => (flags.csv && typeof value === 'number' ? value : textOf(value));
  const rows = counts.map((row) => [row.day, row.crowd, cellOf(row.value), ...figures.map((name) => row[name] ?? 0)]);
  return printAs(flags, counts, ['day', 'crowd', 'value', ...figures], rows, 'No reports have been counted.');
}

function printLevels(levels: PrivacyLevel[], flags: Flags): Promise<void> {
  const rows = levels.map(({ day, crowd, release, reports, epsilon, delta }) => [
    ...[day, crowd, release, reports],
    ...[epsilon.toFixed(5), String(delta)],
  ]);
  const header = ['day', 'crowd', 'release', 'reports', 'epsilon', 'delta'];
  return printAs(flags, levels, header, rows, 'No release of randomized reports has been counted.');
}

async function printAs({ json, csv }: Flags, records: object[], header: string[], rows: Row[], none: string) {
  if (json) return print(toJson(records));
  if (!csv) return print(rows.length > 0 ? table(header, rows) : none);
  for (const row of [header, ...rows]) await print(csvLine(row));
}

/** Text is shown bare, unless it could then pass for a value of another type. */
function textOf(value: unknown): string {
  return typeof value === 'string' && !/^(["[{]|(-?\d[\d.e+-]*|true|false|null|)$)/.test(value)
    ? value
    : JSON.stringify(value);
}

async function printTopics(waybill: Waybill, { json }: Flags): Promise<void> {
  const analyzer = await waybill.analyzer.topics();
  // Only an admin sees the shuffler's.
  const shuffler = await waybill.shuffler
    .topics()
    .catch((error) => (hasCode(error, 'PERMISSION_DENIED') ? [] : Promise.reject(error)));
  if (json) return print(toJson({ shuffler, analyzer }));

  const shuffled = shuffler.map((topic) => [
    ...[topic.name, topic.nextReleaseAt.toISOString(), topic.waiting, topic.releasing, topic.released, topic.abandoned],
    topic.lastError ?? '',
  ]);
  const analyzed = analyzer.map(({ name, reports, setAside }) => [name, reports, setAside]);
  const tables = [
    shuffled.length > 0 &&
      table(['shuffles', 'next release', 'waiting, at least', 'releasing', 'released', 'abandoned', 'error'], shuffled),
    analyzed.length > 0 && table(['analyzes', 'counted', 'set aside'], analyzed),
  ];
  return print(tables.filter(Boolean).join('\n\n') || 'No topics.');
}
