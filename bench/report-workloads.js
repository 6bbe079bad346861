import { execFile, spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { envelopeOf, layerOf } from '../test/support/envelopes.js';
import { pickupsDuring } from './blob-workloads.js';
import { inParallel } from './callers.js';
import { addsOnly, timed } from './workloads.js';

const label = { topic: 'bench', crowd: 'linux', day: new Date().toISOString().slice(0, 10) };
/** That of a report with a short value. A shuffler can't open one, so random bytes are the same work for it. */
const reportBytes = 116;
const [warmUp, measured] = [2000, 10_000];

function fakeReports(count, topic = label.topic) {
  const bytes = randomBytes(count * reportBytes);
  return Array.from({ length: count }, (_, n) => ({
    ...label,
    topic,
    body: bytes.subarray(n * reportBytes).subarray(0, reportBytes),
  }));
}

/** Gives the way to submit the envelopes that are left after a warm-up. */
async function prepareIntake(client) {
  const key = await client.declare('shuffler', label.topic);
  const envelopes = await inParallel(Array(warmUp + measured), () => envelopeOf(fakeReports(1), key), 64);
  const submit = (count) => inParallel(Array(count), () => client.submit(envelopes.pop()), client.callers);
  await submit(warmUp);
  return () => submit(measured);
}

export async function intake(client) {
  return { rate: measured / (await timed(await prepareIntake(client)))[0] };
}

export async function pickupDuringIntake(client) {
  return pickupsDuring(client, await prepareIntake(client));
}

export async function analyze(client) {
  const key = await client.declare('analyzer', label.topic);
  const binding = Buffer.from(`${label.topic}\n${label.crowd}\n${label.day}\n`);
  const total = warmUp + measured;
  const reports = await inParallel(
    Array(total),
    (_, n) => layerOf(Buffer.from(`"theme-${n % 20}"`.padEnd(64)), key, binding),
    64,
  );
  const release = randomUUID();
  const deliver = async (from, to) => {
    for (let offset = from; offset < to; offset += 1000) {
      await client.deliver(
        { ...label, release, offset, total, reports: reports.slice(offset, offset + 1000) },
        binding,
      );
    }
  };
  await deliver(0, warmUp);
  const [seconds] = await timed(() => deliver(warmUp, total));
  if (client.counted && (await client.counted()) !== total) throw new Error('Not every report was counted.');
  return { rate: measured / seconds };
}

const emptyEndpoint = `
  const server = require('node:http').createServer((request, response) => request.resume().on('end', () => response.end()));
  server.listen(0, '127.0.0.1', () => console.log(server.address().port));
  process.stdin.resume().on('end', process.exit);`;

export async function fillTopic({ waybill: { shuffler } }, { topic, reports, url }) {
  await shuffler.configure(topic, { to: { url } });
  const key = await shuffler.publicKey();
  const submit = async () => shuffler.submit(await envelopeOf(fakeReports(1000, topic), key));
  return reports / (await timed(() => inParallel(Array(reports / 1000), submit, 2)))[0];
}

/** Another process fills one bucket. Its release is timed from the tick until its last batch has been deleted. */
async function fillAndRelease({ shuffler }, spec, shape) {
  const script = fileURLToPath(new URL('measure.js', import.meta.url));
  const fill = JSON.stringify({ ...spec, workload: 'fillTopic', shape });
  const fillRate = Number((await promisify(execFile)(process.execPath, [script, fill])).stdout);
  await shuffler.configure(shape.topic, { every: 0 });
  const status = async () => (await shuffler.topics()).find(({ name }) => name === shape.topic);
  const { nextReleaseAt } = await status();
  while ((await status()).released < shape.reports) await sleep(20);
  const rate = shape.reports / ((Date.now() - nextReleaseAt) / 1000);
  // Or the next fill's process could be the one that is elected.
  await shuffler.remove(shape.topic);
  return { rate, fillRate };
}

/** With `times`, a second release is that many times as large, and `share` is its rate over the first's. */
export async function release(client, { reports, times }, spec) {
  const endpoint = spawn(process.execPath, ['-e', emptyEndpoint]);
  const url = `http://127.0.0.1:${Number((await once(endpoint.stdout, 'data'))[0])}`;
  const run = (topic, count) => fillAndRelease(client.waybill, spec, { topic, reports: count, url });
  await run('warm-up', 20_000);
  const first = await run('first', reports);
  const last = times ? await run('second', reports * times) : first;
  const megabytes = process.resourceUsage().maxRSS / 1000;
  endpoint.stdin.end();
  if (times) return { ...last, share: last.rate / first.rate, megabytes };

  const overAddMany = last.rate / (await addsOnly(client, { jobs: 200_000, batch: 1000 })).rate;
  // Either bound will do: 100,000 a second, or half the rate of addMany.
  return { ...last, overAddMany, overTarget: Math.max(last.rate / 100_000, overAddMany / 0.5), megabytes };
}
