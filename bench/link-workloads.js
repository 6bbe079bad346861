import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from './figures.js';
import { digestOf, sampleFiles } from './sample-files.js';
import { payloads, timed } from './workloads.js';

const backlog = 100_000;
const slowLink = { delayMs: 50, bytesPerSecond: 20e6 / 8 };

/** 200 bytes of JSON. Three quarters of it can't be compressed. */
const randomPayload = () => randomBytes(148).toString('base64');

export async function editedFile(client, { senderKeepsOld }) {
  const { original, edited } = await sampleFiles();
  const digest = await digestOf(createReadStream(edited));
  const wire = await client.holdOld(original, senderKeepsOld);
  execFileSync('sync');
  wire.bytes = 0;
  const [seconds, sent] = await timed(() => client.send(edited));
  const kilobytes = wire.bytes / 1000;
  if ((await digestOf(await client.received(sent))) !== digest) throw new Error('The file differs.');
  return { kilobytes, seconds };
}

/** Each run has a hub and a site of its own. */
export async function cutTransfer(nodes, { bytes }) {
  const { original } = await sampleFiles();
  async function transfer(name, cutEvery) {
    const { wire, jobs, link } = await nodes.startPair(name);
    await jobs.add(0, { files: { dump: createReadStream(original, { end: bytes - 1 }) } });
    wire.cutEvery = cutEvery;
    const [seconds] = await timed(async () => (await link()).synced());
    return { seconds, ...wire };
  }
  const whole = await transfer('whole', Infinity);
  const cut = await transfer('cut', whole.bytes / 20);
  return { megabytes: whole.bytes / 1e6, seconds: whole.seconds, cuts: cut.cuts, overUncut: cut.bytes / whole.bytes };
}

/** The queue is paused until the link is up, so that the first connection of two fresh processes is timed apart. */
async function forwardBacklog(nodes, make, shape) {
  const { wire, jobs, link, hub } = await nodes.startPair('backlog', shape);
  const batches = Array.from({ length: backlog / 1000 }, (_, batch) =>
    Array.from({ length: 1000 }, (_, n) => ({ data: make(1000 * batch + n) })),
  );
  await jobs.pause();
  const [addSeconds] = await timed(async () => {
    for (const batch of batches) await jobs.addMany(batch);
  });
  const [connectSeconds, running] = await timed(async () => {
    const opened = await link();
    return opened.synced().then(() => opened);
  });
  const [seconds] = await timed(() => jobs.resume().then(() => running.synced()));
  const { waiting } = await hub.queue('jobs').counts();
  if (waiting !== backlog) throw new Error(`The hub has ${waiting} jobs.`);
  return { addSeconds, connectSeconds, seconds, wire };
}

export async function backlogOnLoopback(nodes, { random }) {
  const { addSeconds, connectSeconds, seconds } = await forwardBacklog(nodes, random ? randomPayload : payloads(200));
  return {
    rate: backlog / seconds,
    addManyRate: backlog / addSeconds,
    overAddMany: addSeconds / seconds,
    connectSeconds,
  };
}

export async function backlogOnSlowLink(nodes) {
  const { connectSeconds, seconds, wire } = await forwardBacklog(nodes, randomPayload, slowLink);
  return {
    connectSeconds,
    seconds,
    bytesPerJob: wire.bytesUp / backlog,
    share: wire.bytesUp / seconds / slowLink.bytesPerSecond,
  };
}

/** Its share counts only the file's own bytes. Meanwhile a small job goes there and back twice a second. */
export async function fileOnSlowLink(nodes, { bytes }) {
  const { jobs, link, hub } = await nodes.startPair('file', slowLink);
  hub.queue('jobs').work(() => {});
  await jobs.add(0, { files: { scan: randomBytes(bytes) } });
  const trips = [];
  let seconds;
  const sending = timed(async () => (await link()).synced()).then(([took]) => {
    seconds = took;
  });
  for (await sleep(2000); seconds === undefined; await sleep(500)) {
    trips.push((await timed(async () => jobs.waitForResult(await jobs.add(0))))[0]);
  }
  await sending;
  return { seconds, share: bytes / seconds / slowLink.bytesPerSecond, smallJobMs: 1000 * median(trips) };
}
