import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { failure, jobsOf, range, tally } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { onEachTarget } from '../support/targets.js';

async function until(events, isLast) {
  const seen = [];
  for await (const event of events) if (seen.push(event) && isLast(event, seen)) break;
  return seen;
}

onEachTarget((newPlace) => {
  test("events tell each job's changes in order, whoever made them", async () => {
    const place = newPlace();
    const [queue, other] = [await place.queue(), await place.queue()];
    await queue.add('before', { delay: '1h' });
    const events = queue.events();
    const id = await queue.add(1, { key: 'k', backoff: { delay: 1 } });
    other.work(({ attempt }) => attempt > 1 || Promise.reject(new Error('once')));
    await other.waitForResult(id);
    await other.purge(id);

    const types = ['blocked', 'waiting', 'running', 'delayed', 'waiting', 'running', 'done', 'deleted'];
    const seen = await until(events, ({ type }) => type === 'deleted');
    expect(seen).toEqual(types.map((type) => ({ type, id, at: expect.any(Date) })));
  });

  test('each of several readers gets every event once', async () => {
    const place = newPlace();
    const queues = await Promise.all(range(3).map(() => place.queue()));
    const readers = queues.slice(1).map((queue) => queue.events());
    await Promise.all(readers.map(({ ready }) => ready));
    for (const queue of queues) queue.work(() => {}, { concurrency: 16 });
    const done = [0, 0];
    const reading = readers.map((events, n) => until(events, ({ type }) => type === 'done' && ++done[n] === 3000));
    await queues[0].addMany(jobsOf(range(3000)));

    for (const seen of await Promise.all(reading)) {
      const { waiting, running } = tally(seen.map(({ type }) => type));
      expect([new Set(seen.filter(({ type }) => type === 'done').map(({ id }) => id)).size, waiting]).toEqual([
        3000,
        running,
      ]);
    }
  });

  test('reading ends with its signal, or quietly when the Waybill closes', async () => {
    const waybill = await newPlace().open();
    const queue = waybill.queue('jobs');
    await expect(Array.fromAsync(queue.events({ signal: AbortSignal.timeout(50) }))).rejects.toEqual(
      failure('ABORTED'),
    );
    const events = queue.events();
    const reading = Array.fromAsync(events);
    await events.ready;
    await waybill.close();
    expect(await reading).toEqual([]);
  });

  test('nothing is stored with no reader, and a reader that stalls is dropped and told', async () => {
    const clock = new ManualClock();
    const place = newPlace();
    const queue = await place.queue({ clock });
    const sql = await place.connect();
    const stored = async () => (await sql('select seq from job_events')).length;
    await queue.add(1);
    expect(await stored()).toBe(0);

    const events = queue.events();
    await queue.add(2);
    expect(await stored()).toBe(1);
    await clock.advance('29d');
    await sleep(50);
    expect(await stored()).toBe(1);
    await clock.advance('1d');
    await clock.tickUntil(async () => (await stored()) === 0);
    await expect(Array.fromAsync(events)).rejects.toEqual(failure('LEASE_LOST', /behind/));
  });

  test('a queue takes only so many readers', async () => {
    const queue = await newPlace().queue();
    await Promise.all(range(1000).map(() => queue.events().ready));
    await expect(queue.events().ready).rejects.toEqual(failure('TOO_LARGE'));
  });

  test('a job keeps its last 1,000 log lines, over its attempts, until it is deleted', async () => {
    const place = newPlace();
    const queue = await place.queue();
    const [short, long] = await queue.addMany([3, 700].map((data) => ({ data, backoff: { delay: 0 } })));
    queue.work(({ data, attempt, log }) => {
      for (const n of range(data)) log(n ? 'line' : 'a\0\n', attempt, { n });
      if (attempt === 1) throw new Error('once');
      log('x'.repeat(5000));
    });
    await queue.drained();

    const texts = async (id) => (await queue.get(id)).logs.map(({ text }) => text);
    const linesOf = (attempt) => [`a\0\n ${attempt} { n: 0 }`, `line ${attempt} { n: 1 }`, `line ${attempt} { n: 2 }`];
    expect(await texts(short)).toEqual([...linesOf(1), ...linesOf(2), `${'x'.repeat(4095)}…`]);
    expect(await texts(long)).toMatchObject({ length: 1000, 0: 'line 1 { n: 401 }' });
    await queue.purge({ state: 'done' });
    expect(await (await place.connect())('select * from job_logs')).toEqual([]);
  });

  test('spans link an add to its run, and a handler works inside its span', async () => {
    const script = async ({ waybill, queue, say, require }) => {
      const { context, trace } = require('@opentelemetry/api');
      const { AsyncLocalStorageContextManager } = require('@opentelemetry/context-async-hooks');
      const sdk = require('@opentelemetry/sdk-trace');
      const exporter = new sdk.InMemorySpanExporter();
      context.setGlobalContextManager(new AsyncLocalStorageContextManager());
      trace.setGlobalTracerProvider(
        new sdk.TracerProvider({ spanProcessors: [new sdk.SimpleSpanProcessor({ exporter })] }),
      );
      const tracer = trace.getTracer('app');

      queue.work(async () => {
        tracer.startSpan('inner').end();
        throw new Error('no');
      });
      await tracer.startActiveSpan('request', (span) => queue.add(1, { attempts: 1 }).then(() => span.end()));
      await queue.drained();
      await waybill.close();
      const spans = exporter.getFinishedSpans();
      const nameOf = (of) => spans.find((span) => span.spanContext().spanId === of?.spanId)?.name;
      for (const { name, parentSpanContext, links, status } of spans) {
        say('span', [name, nameOf(parentSpanContext), links.map((link) => nameOf(link.context)), status.code]);
      }
    };
    const actor = startActor(newPlace(), script);
    expect(await actor.exited).toMatchObject({ code: 0, stderr: '' });
    expect(actor.said('span').toSorted()).toEqual([
      ['inner', 'process jobs', [], 0],
      ['process jobs', 'send jobs', ['send jobs'], 2],
      ['request', null, [], 0],
      ['send jobs', 'request', [], 0],
    ]);
  });
});
