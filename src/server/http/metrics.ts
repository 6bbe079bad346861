import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import { jobStates } from '../../queue/states.js';
import { decide } from '../authorize.js';
import type { FrontDesk } from '../front-desk.js';
import { reportMetrics } from '../reports/metrics.js';
import type { Route } from './route.js';

/** Prometheus metrics for the whole node, read from the database at each scrape. */
export function metricsRoute(desk: FrontDesk): Route {
  const registry = new Registry();
  const byQueue = { registers: [registry], labelNames: ['queue'] };
  const byState = { registers: [registry], labelNames: ['queue', 'state'] };
  const timing = { ...byQueue, buckets: exponentialBuckets(0.004, 4, 12) };

  const depth = new Gauge({ name: 'waybill_jobs', help: 'Jobs in each state', ...byState });
  const entered = new Counter({
    name: 'waybill_jobs_entered_total',
    help: 'Times a job entered each state',
    ...byState,
  });
  const oldest = new Gauge({ name: 'waybill_oldest_waiting_seconds', help: 'Age of the oldest ready job', ...byQueue });
  const waits = new Histogram({ name: 'waybill_job_wait_seconds', help: 'From ready to started, sampled', ...timing });
  const runs = new Histogram({ name: 'waybill_job_run_seconds', help: 'From started to done, sampled', ...timing });
  const measureReports = reportMetrics(desk, registry);

  let since = Date.now();
  async function scrape(): Promise<string> {
    const { now, queues } = await desk.services.gauges.measure({ since });
    since = now;
    entered.reset();
    for (const { name: queue, states, oldestWaitingMs, waitsMs, runsMs } of queues) {
      for (const state of jobStates) {
        const gauge = states.find((each) => each.state === state);
        depth.set({ queue, state }, gauge?.count ?? 0);
        entered.inc({ queue, state }, gauge?.entered ?? 0);
      }
      oldest.set({ queue }, oldestWaitingMs / 1000);
      for (const ms of waitsMs) waits.observe({ queue }, ms / 1000);
      for (const ms of runsMs) runs.observe({ queue }, ms / 1000);
    }
    await measureReports();
    return registry.metrics();
  }

  // Scrapes at the same moment share one, so that no job is observed twice.
  let scraping: Promise<string> | undefined;
  return {
    method: 'GET',
    path: '/metrics',
    summary: 'Prometheus metrics. The token needs inspect on **.',
    gives: { type: 'string' },
    contentType: registry.contentType,
    handle({ visit }) {
      decide(visit.bearer.token, ['inspect'], '**');
      scraping ??= scrape().finally(() => {
        scraping = undefined;
      });
      return scraping.then(visit.holdReply);
    },
  };
}
