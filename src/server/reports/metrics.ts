import { Counter, Gauge, type Registry } from 'prom-client';
import type { FrontDesk } from '../front-desk.js';

/** Gives the way to bring them up to date. Intake isn't counted, since with the rest it would give small buckets away. */
export function reportMetrics({ services }: FrontDesk, registry: Registry): () => Promise<void> {
  const named = (name: string, help: string) => ({
    name: `waybill_reports_${name}`,
    help,
    registers: [registry],
    labelNames: ['topic'],
  });
  const ofShuffler = {
    waiting: new Gauge(named('waiting', 'Reports that wait for a release, rounded down to whole crowds')),
    releasing: new Gauge(named('releasing', 'Reports in a release that are not yet delivered')),
    released: new Counter(named('released_total', 'Reports delivered')),
    abandoned: new Counter(named('abandoned_total', 'Reports in a release that was given up')),
  };
  const ofAnalyzer = {
    reports: new Counter(named('counted_total', 'Reports that the analyzer has counted')),
    setAside: new Counter(named('set_aside_total', 'Reports that the analyzer could not open')),
  };

  return async () => {
    const [shuffled, analyzed] = await Promise.all([
      services.shuffler.listTopics({}),
      services.analyzer.listTopics({}),
    ]);
    fill(ofShuffler, shuffled.topics);
    fill(ofAnalyzer, analyzed.topics);
  };
}

function fill<Figure extends string>(
  metrics: Record<Figure, Gauge | Counter>,
  topics: NoInfer<{ name: string } & Record<Figure, number>>[],
): void {
  for (const figure in metrics) {
    metrics[figure].reset();
    for (const topic of topics) metrics[figure].inc({ topic: topic.name }, topic[figure]);
  }
}
