import {
  context,
  INVALID_TRACEID,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { messageOf } from '../../support/errors.js';
import type { ClaimedJob, NewJob } from '../messages.js';

// Spans by OpenTelemetry's conventions for messaging. With no SDK loaded, no span has a valid context.

/** Asked for each time. One taken before the SDK loads would stay mute if the SDK has another copy of the API. */
const tracer = () => trace.getTracer('waybill');

/** Runs `send` in a span, whose context the jobs carry to their runs. */
export function traceAdd<T>(queue: string, jobs: NewJob[], send: () => Promise<T>): Promise<T> {
  const span = tracer().startSpan(`send ${queue}`, { kind: SpanKind.PRODUCER });
  const spanContext = span.spanContext();
  if (spanContext.traceId === INVALID_TRACEID) return send();

  const { traceId, spanId, traceFlags } = spanContext;
  const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
  for (const job of jobs) job.settings = { ...job.settings, trace: traceparent };
  describe(span, 'send', queue, jobs);
  return within(span, send);
}

/** Calls a handler in a span that links to those that added its jobs. A lone job's is also its parent. */
export function traceRuns<Given, Result>(
  queue: string,
  runs: { claimed: ClaimedJob }[],
  handler: (given: Given) => Result,
  given: Given,
): Result | Promise<Awaited<Result>> {
  const links = [];
  for (const { claimed } of runs) if (claimed.trace) links.push({ context: toSpanContext(claimed.trace) });
  const only = runs.length === 1 && links[0];
  // Whatever was active when the worker was made has nothing to do with this job.
  const parent = only ? trace.setSpanContext(ROOT_CONTEXT, only.context) : ROOT_CONTEXT;
  const span = tracer().startSpan(`process ${queue}`, { kind: SpanKind.CONSUMER, links }, parent);
  if (span.spanContext().traceId === INVALID_TRACEID) return handler(given);

  describe(
    span,
    'process',
    queue,
    runs.map(({ claimed }) => claimed),
  );
  return within(span, async (): Promise<Awaited<Result>> => await handler(given));
}

function describe(span: Span, operation: string, queue: string, jobs: { id: string }[]): void {
  span.setAttributes({
    'messaging.system': 'waybill',
    'messaging.operation.name': operation,
    'messaging.operation.type': operation,
    'messaging.destination.name': queue,
    ...(jobs.length === 1 ? { 'messaging.message.id': jobs[0]?.id } : { 'messaging.batch.message_count': jobs.length }),
  });
}

async function within<T>(span: Span, work: () => Promise<T>): Promise<T> {
  try {
    return await context.with(trace.setSpan(context.active(), span), work);
  } catch (error) {
    span.recordException(error instanceof Error ? error : messageOf(error));
    span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
    throw error;
  } finally {
    span.end();
  }
}

function toSpanContext(traceparent: string): SpanContext {
  const [, traceId = '', spanId = '', flags = ''] = traceparent.split('-');
  return { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
}
