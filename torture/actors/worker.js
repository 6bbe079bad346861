// A worker of the hub: it runs jobs, owns and routes keys, and stands for election.
import { setTimeout as sleep } from 'node:timers/promises';
import { sha256 } from '../../test/support/content.js';
import { copyOf, customers, election, prefixes, queueName } from '../story.js';
import { call, insist, keepDoing, note, openNode, pick, ready, script, unique } from './part.js';
import { readAndWrite } from './shared-state.js';

const waybill = await openNode();
const { placement, elections } = waybill;
const member = await insist('join', () => placement.join({ id: script.by }));

const find = (how, key) =>
  call(
    'owner',
    { key, how },
    () => placement[how](key),
    (found) => ({ token: found?.token, owner: found?.worker.id }),
  );

/** Fences are used until they are refused, so it is only the refusal that keeps a stale one from writing. */
const fences = new Map();

async function writeStatus(key) {
  for (;;) {
    if (!fences.has(key)) fences.set(key, await find('assign', key));
    try {
      return await readAndWrite(waybill, prefixes.down + key, fences.get(key));
    } catch (error) {
      if (error.code !== 'FENCED') throw error;
      fences.delete(key);
    }
  }
}

async function copyScan({ id, files, attach }) {
  const scan = await call('read', { id }, () => files.scan.bytes());
  await call('attach', { id }, () => attach('copy', copyOf(scan)));
  return sha256(scan);
}

async function handle(job) {
  const { id, data, key, files } = job;
  const run = unique();
  const begun = { id, n: data, key, run };
  if (!key && !files.scan) {
    note('run', begun);
    // So there are always runs under way, whose workers may wake from a pause to find them given to another.
    if (data % script.slowEvery === 0) await sleep(1500);
    return { run };
  }
  return call('run', begun, async () => {
    if (key) await writeStatus(key);
    return { run, scan: files.scan && (await copyScan(job)) };
  });
}

async function route() {
  const key = pick(customers);
  await find(pick(['assign', 'lookup']), key);
  if (Math.random() < 0.3) await call('release', { key }, () => member.release(key));
}

/** It goes on writing after it has resigned, as a leader would that had not noticed the end of its term. */
async function lead() {
  const describe = (won) => ({ token: won?.token, owner: won && script.by });
  const won = await call('owner', { key: election, how: 'elect' }, () => elections.try(election), describe);
  if (!won) return;
  const write = () => readAndWrite(waybill, prefixes.down + election, { election, token: won.token });
  await write().finally(() => call('resign', {}, () => won.resign()));
  await sleep(300);
  await write();
}

const worker = waybill.queue(queueName).work(handle, { concurrency: 256 });
const stop = keepDoing([route, 250], [lead, 1000]);
ready({ finish: () => stop().then(() => worker.close()) });
