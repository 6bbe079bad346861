// The field site: it adds jobs, collects their outcomes, keeps notes in shared state and sends reports.
import { setTimeout as sleep } from 'node:timers/promises';
import { scanOf, sha256 } from '../../test/support/content.js';
import { customers, lastReport, prefixes, queueName, sharedState, threshold, topic } from '../story.js';
import {
  call,
  eventually,
  insist,
  keepDoing,
  load,
  note,
  openNode,
  pick,
  ready,
  script,
  shrug,
  unique,
} from './part.js';
import { readAndWrite, takeStock } from './shared-state.js';

const { batchSize, batchesPerScan, keyedShare } = script;

const waybill = await openNode();
const queue = waybill.queue(queueName);
const { seal } = await load('report.js');
const outbox = waybill.outbox(script.hub.url, { token: script.hub.token });
const dial = () =>
  insist('link', () =>
    waybill.link(script.hub.url, { token: script.hub.token, forward: [queueName], state: [sharedState] }),
  );
let link = await dial();

/** Jobs are numbered in the order of adding, through all of the site's lives. */
let number = script.life * 1e8;
let batches = 0;

const held = async () => Object.values(await queue.counts()).reduce((sum, count) => sum + count);

async function add(jobs, work) {
  const listed = jobs.map(({ data, key }) => (key ? [data, key] : [data]));
  await call('add', { jobs: listed, scan: 'files' in jobs[0] }, work, (ids) => ({ ids: [ids].flat() }));
  process.send({ tells: 'added', detail: jobs.length });
}

/** One step does all the adding, so that a key's jobs are added in the order of their numbers. */
async function addJobs() {
  const paced = sleep((1000 * batchSize) / script.rate);
  if ((await held()) < script.backlog) {
    const jobs = Array.from({ length: batchSize }, () => ({
      data: ++number,
      key: Math.random() < keyedShare ? pick(customers) : undefined,
    }));
    await add(jobs, () => queue.addMany(jobs));
    if (batches++ % batchesPerScan === 0) await addScan();
  }
  await paced;
}

function addScan() {
  const data = ++number;
  // A scan with a key holds up its line, and one without is passed by smaller jobs.
  const options = { key: data % 2 ? pick(customers) : undefined, files: { scan: scanOf(data) } };
  return add([{ data, ...options }], () => queue.add(data, options));
}

/** A job stays until its outcome is in the history, so that no kill can hide one. */
async function collectOutcomes() {
  const jobs = [];
  await call('list', {}, async () => {
    for await (const job of queue.list({ state: 'done' })) if (jobs.push(job) === 4000) break;
  });
  if (jobs.length === 0) return;
  const outcomes = [];
  for (const { id, data, result, attempt, startedAt, files } of jobs) {
    const copy = files.copy && sha256(await call('read', { id }, () => files.copy.bytes()));
    outcomes.push([id, data, result, attempt, startedAt.getTime(), copy]);
  }
  note('outcomes', { outcomes });
  const ids = jobs.map(({ id }) => id);
  await call('purge', { ids }, () => Promise.all(ids.map((id) => queue.purge(id))));
}

async function report(values, crowd = 'sites') {
  const reports = values.map((value) => ({ topic, crowd, value, day: script.day }));
  const envelope = await seal(reports, script.keys);
  await call('report', { values, crowd }, () => outbox.add(envelope));
}

// Nobody else is in this crowd, so it must never reach the vendor.
await report([unique()], script.by).catch(shrug);
const stopCollecting = keepDoing([collectOutcomes, 200]);
const stopWorking = keepDoing(
  [addJobs, 0],
  [() => readAndWrite(waybill, prefixes.up + pick(customers)), 250],
  [() => report([unique()]), 300],
);

ready({
  async goOffline(durationMs) {
    const wasConnected = await eventually(async () => (await link.status()).connected, durationMs);
    await call('unlink', {}, () => link.close()).catch(shrug);
    await sleep(durationMs);
    link = await dial();
    return wasConnected;
  },

  /** Waits for as long as outcomes keep coming. */
  async finish() {
    await stopWorking();
    for (let left = await held(); left > 0; left = await held()) {
      if (!(await eventually(async () => (await held()) < left, script.patienceMs))) break;
    }
    await stopCollecting();
    const jobs = [];
    for await (const { id, state, error } of queue.list()) jobs.push({ id, state, error: error?.message });
    note('left', { jobs, counts: await queue.counts() });
  },

  async takeStock() {
    await outbox.drained();
    await report(Array.from({ length: threshold }, (_, n) => `${lastReport} ${n}`));
    await link.synced();
    await takeStock(waybill);
  },
});
