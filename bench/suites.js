import { chromiumPath } from '../test/support/browser.js';
import { reportContenders, reportSuites } from './report-suites.js';
import { slowSyncs } from './servers.js';

const queues = {
  'Waybill, SQLite': { module: 'waybill', server: 'folder' },
  'Waybill, PostgreSQL': { module: 'waybill', server: 'postgres' },
  'BullMQ, no persistence': { module: 'bullmq', server: 'valkey' },
  'BullMQ, appendfsync always': { module: 'bullmq', server: 'valkey, synced' },
  'NATS JetStream, no sync': { module: 'nats', server: 'nats' },
  'graphile-worker': { module: 'graphile-worker', server: 'postgres' },
  'pg-boss': { module: 'pg-boss', server: 'postgres' },
  'plainjob, no sync': { module: 'plainjob', server: 'folder' },
  'Waybill, through gRPC': { module: 'waybill-server', server: 'waybill' },
};

const keyings = {
  'keys in turn': { keys: 'in turn' },
  'sticky keys in turn': { keys: 'in turn', sticky: true },
  'keys at random': { keys: 'at random' },
};
const keyed = ['Waybill, SQLite', 'Waybill, PostgreSQL'].flatMap((who) =>
  Object.entries(keyings).map(([keying, traits]) => [`${who}, ${keying}`, { ...queues[who], ...traits }]),
);

export const contenders = {
  ...queues,
  ...Object.fromEntries(keyed),
  ...reportContenders,
  'Waybill, antri': { module: 'antri', server: 'waybill' },
  'Waybill, antri, 2 ms syncs': { module: 'antri', server: 'waybill under strace' },
  'grpc-js, storing nothing': { module: 'antri', server: 'empty' },
  'Redis, a lock for each assignment': { module: 'redis-placement', server: 'valkey' },
  'Redis, the same, pipelined under the lock': { module: 'redis-placement', server: 'valkey', pipelined: true },
  'Waybill, as commands': { module: 'waybill-cli', server: 'folder' },
  Negentropy: { module: 'negentropy', server: 'folder' },
  'Waybill, two nodes': { module: 'waybill-nodes', server: 'folder' },
  'Redis, appendfsync always': { module: 'redis-state', server: 'valkey, synced' },
  restic: { module: 'restic', server: 'folder, for restic' },
  'rsync -z': { module: 'rsync', server: 'folder, for rsync' },
  borg: { module: 'borg', server: 'folder, for borg' },
  'A synced file each': { module: 'plain-files', server: 'folder' },
  'Waybill, HTTP': { module: 'http', server: 'waybill' },
  'Fastify, storing nothing': { module: 'http', server: 'empty' },
};

const everyone = Object.keys(queues);
const [sqlite, postgres, bullmq, synced, , graphile] = everyone;
const served = 'Waybill, through gRPC';
const redis = 'Redis, a lock for each assignment';
const pipelined = 'Redis, the same, pipelined under the lock';
const ours = [sqlite, postgres];
const peers = everyone.filter((name) => !name.startsWith('Waybill'));

/** Our figure over the best of `rivals`. For a time, the best is the lowest. */
const ratio = (who, rivals, bound) => ({ who, rivals, ...bound });

const feature = (title, workload) => ({
  title,
  workload,
  who: [...ours, bullmq, synced],
  targets: [ratio(sqlite, [bullmq, synced], { atLeast: 2 }), ratio(postgres, [synced], { atLeast: 2 })],
});

const crowded = (state) => ({
  title: `1,000,000 ${state} jobs present`,
  workload: 'crowded',
  shape: { state },
  who: ours,
  targets: ours.flatMap((who) => [
    { who, figure: 'share', atLeast: 0.8 },
    { who, figure: 'megabytes', atMost: 250 },
    { who, figure: 'countsMs', atMost: 50 },
  ]),
});

const linked = 'Waybill, two nodes';

const differences = (count, span) => ({
  title: `Finding ${count.toLocaleString('en-US')} differences among 1,000,000 keys written in a ${span}`,
  workload: 'findDifferences',
  shape: { count, spanMs: { year: 365 * 86_400_000, second: 1000 }[span] },
  who: [linked, 'Negentropy'],
  targets: [
    ratio(linked, ['Negentropy'], { figure: 'kilobytes', atMost: 0.5 }),
    ratio(linked, ['Negentropy'], { figure: 'seconds', atMost: 1 }),
    { who: linked, figure: 'roundTrips', atMost: 6 },
  ],
});

const edited = (holders, senderKeepsOld, bounds) => ({
  title: `A 1 GiB file with 100 insertions, whose old version is ${holders}`,
  workload: 'editedFile',
  shape: { senderKeepsOld },
  who: [linked, 'rsync -z'],
  targets: Object.entries(bounds).map(([figure, atMost]) => ratio(linked, ['rsync -z'], { figure, atMost })),
});

const bounded = (title, workload, bounds, shape) => ({
  title,
  workload,
  shape,
  who: [linked],
  targets: Object.entries(bounds).map(([figure, bound]) => ({ who: linked, figure, ...bound })),
});

/** A target is about the figure `rate` unless it names another. */
export const suites = {
  callers: {
    title: '64 callers of add',
    workload: 'throughput',
    shape: { jobs: 100_000, callers: 64 },
    who: everyone,
    targets: [
      ratio(sqlite, peers, { atLeast: 3 }),
      ratio(served, peers, { atLeast: 2 }),
      ratio(postgres, [synced], { atLeast: 2 }),
    ],
  },
  batches: {
    title: 'Batches of 1,000',
    workload: 'throughput',
    shape: { jobs: 100_000, batch: 1000 },
    who: everyone,
    targets: [
      ratio(sqlite, peers, { atLeast: 3 }),
      ratio(served, peers, { atLeast: 2 }),
      ratio(postgres, [graphile], { atLeast: 1.5 }),
    ],
  },
  single: {
    title: 'One add at a time, adds only',
    workload: 'addsOnly',
    shape: { jobs: 15_000 },
    who: everyone,
    targets: [ratio(sqlite, [synced], { atLeast: 1.25 })],
  },
  pickup: {
    title: 'Add to handler start, same process',
    workload: 'pickup',
    who: [...ours, synced],
    targets: ours.map((who) => ratio(who, [synced], { figure: 'ms', atMost: 1 })),
  },
  across: {
    title: 'Add to handler start, across processes',
    workload: 'pickupAcross',
    who: ours,
    targets: ours.map((who) => ({ who, figure: 'ms', atMost: 10 })),
  },
  antri: {
    title: 'antri: 50 add 10 x 1 KiB, 50 get and commit 10',
    workload: 'antri',
    who: ['Waybill, antri', 'Waybill, antri, 2 ms syncs', 'grpc-js, storing nothing'],
    targets: [
      ratio('Waybill, antri', ['grpc-js, storing nothing'], { atLeast: 0.6 }),
      ratio('Waybill, antri, 2 ms syncs', ['Waybill, antri'], { atLeast: 0.5 }),
    ],
  },
  http: {
    title: 'HTTP, one job a request, 64 connections',
    workload: 'addsOnly',
    shape: { jobs: 200_000, callers: 64 },
    who: ['Waybill, HTTP', 'Fastify, storing nothing'],
    targets: [ratio('Waybill, HTTP', ['Fastify, storing nothing'], { atLeast: 0.5 })],
  },
  assign: {
    title: 'New assignments and lookups, 64 callers, 8 workers',
    workload: 'assignments',
    who: [...ours, served, redis, pipelined],
    targets: [
      ratio(sqlite, [redis], { atLeast: 20 }),
      ratio(postgres, [redis], { atLeast: 10 }),
      ratio(sqlite, [redis, pipelined], { figure: 'lookupRate', atLeast: 1 }),
    ],
  },
  keys: {
    title: 'Jobs over 10,000 keys',
    workload: 'keyedJobs',
    who: ours.flatMap((who) => [who, ...Object.keys(keyings).map((keying) => `${who}, ${keying}`)]),
    targets: ours.flatMap((who) =>
      Object.keys(keyings).map((keying) => ratio(`${who}, ${keying}`, [who], { atLeast: 0.6 })),
    ),
  },
  blocked: {
    title: '100,000 jobs blocked behind one key',
    workload: 'blockedJobs',
    who: ours,
    targets: ours.map((who) => ({ who, figure: 'share', atLeast: 0.9 })),
  },
  failover: {
    title: 'A killed worker with 100,000 keys, until all are assigned again',
    workload: 'failover',
    who: ours,
    targets: ours.map((who) => ({ who, figure: 'seconds', atMost: 15 })),
  },
  dedupe: feature('Dedupe, with every fifth add a repeat', 'dedupe'),
  'rate-limit': feature('A rate limit that is never reached', 'rateLimit'),
  flows: feature('Flows of 10 jobs and one that takes their results', 'flows'),
  'fan-in': { title: 'One job that waits for many, microseconds an input', workload: 'fanIn', who: ours },
  schedules: {
    title: 'An idle node with 10,000 schedules, share of a core',
    workload: 'idleSchedules',
    who: ours,
    targets: ours.map((who) => ({ who, figure: 'percent', atMost: 2 })),
  },
  waiting: crowded('waiting'),
  delayed: crowded('delayed'),
  done: crowded('done'),
  'slow-disk': {
    title: 'Event-loop delay at p99, with 5 ms syncs',
    workload: 'loopDelay',
    under: slowSyncs(5),
    who: [sqlite],
    targets: [{ who: sqlite, figure: 'ms', atMost: 5 }],
  },
  idle: {
    title: 'Idle worker, share of a core',
    workload: 'idle',
    who: ours,
    targets: ours.map((who) => ({ who, figure: 'percent', atMost: 1 })),
  },
  '10k': {
    title: '10 KiB payloads',
    workload: 'throughput',
    shape: { jobs: 20_000, callers: 64, bytes: 10_240 },
    who: [...ours, synced],
  },
  '1m': {
    title: '1 MiB payloads, 8 callers and concurrency 8',
    workload: 'throughput',
    shape: { jobs: 400, callers: 8, concurrency: 8, bytes: 1_048_576 },
    who: [...ours, synced],
  },
  queues: {
    title: '1,000 queues',
    workload: 'manyQueues',
    shape: { jobs: 50_000, callers: 64, queues: 1000 },
    who: ours,
  },
  serial: {
    title: 'Concurrency 1',
    workload: 'throughput',
    shape: { jobs: 30_000, callers: 64, concurrency: 1 },
    who: [...ours, synced],
  },
  dashboard: {
    title: "The dashboard's pages, with 1,000,000 jobs",
    workload: 'dashboardPages',
    who: chromiumPath ? ours : [],
    targets: ours.map((who) => ({ who, figure: 'slowestMs', atMost: 200 })),
  },
  'start-up': {
    title: 'Start-up, over a bare node',
    workload: 'startUp',
    who: [sqlite],
    targets: Object.entries({ firstAddMs: 250, newFolderMs: 250, helpMs: 60 }).map(([figure, atMost]) => ({
      who: sqlite,
      figure,
      atMost,
    })),
  },
  cli: { title: 'Command line', workload: 'commandLine', who: ours },
  blobs: {
    title: 'A 1 GiB tar, and a copy with 100 insertions',
    workload: 'versions',
    who: [sqlite, 'Waybill, as commands', served, 'restic', 'borg'],
    targets: [
      ratio(sqlite, ['restic'], { figure: 'putSeconds', atMost: 1 / 2 }),
      ratio(sqlite, ['borg'], { figure: 'putSeconds', atMost: 1 }),
      ratio(sqlite, ['restic', 'borg'], { figure: 'editedSeconds', atMost: 1 / 1.5 }),
      ratio(sqlite, ['restic'], { figure: 'addedMegabytes', atMost: 1 / 4 }),
      ratio(sqlite, ['restic'], { figure: 'restoreSeconds', atMost: 1 / 2 }),
      ratio(sqlite, ['restic'], { figure: 'storedMegabytes', atMost: 1.3 }),
    ],
  },
  ...Object.fromEntries(
    [1, 10].map((gibibytes) => [
      `blob-memory-${gibibytes}`,
      {
        title: `Putting and reading ${gibibytes} GiB`,
        workload: 'hugeBlob',
        shape: { gibibytes },
        who: [sqlite],
        targets: [{ who: sqlite, figure: 'megabytes', atMost: 300 }],
      },
    ]),
  ),
  'small-blobs': {
    title: '10,000 files of 4 KiB, 64 callers',
    workload: 'smallFiles',
    who: [sqlite, postgres, served, 'A synced file each'],
    targets: [ratio(sqlite, ['A synced file each'], { atLeast: 1 })],
  },
  'blob-pickup': {
    title: 'Job pickup during a large put',
    workload: 'pickupDuringPut',
    who: [sqlite],
    targets: [{ who: sqlite, figure: 'p99Ms', atMost: 20 }],
  },
  ...Object.fromEntries(
    ['year', 'second'].flatMap((span) =>
      [100, 10_000].map((count) => [`differences-${count}-${span}`, differences(count, span)]),
    ),
  ),
  fill: bounded('Filling an empty node with 1,000,000 keys, and then idling', 'fillThenIdle', {
    overPutMany: { atLeast: 0.5 },
    megabytes: { atMost: 300 },
    bytesPerDigest: { atMost: 300 },
    idlePercent: { atMost: 1 },
  }),
  sites: bounded('200 idle sites on one hub', 'idleSites', { percent: { atMost: 10 }, megabytes: { atMost: 500 } }),
  ...reportSuites,
  'linked-watch': bounded('A write seen by a linked watcher', 'linkedWatch', { ms: { atMost: 5 } }),
  'delta-both': edited('on both sides', true, { kilobytes: 0.5, seconds: 1 }),
  'delta-receiver': edited('only at the receiver', false, { kilobytes: 4 }),
  cuts: bounded('A 1 GiB file, cut 20 times', 'cutTransfer', { overUncut: { atMost: 1.1 } }, { bytes: 2 ** 30 }),
  'cuts-small': bounded(
    'A 64 MiB file, cut 20 times',
    'cutTransfer',
    { overUncut: { atMost: 1.1 } },
    { bytes: 2 ** 26 },
  ),
  backlog: bounded('Forwarding 100,000 jobs', 'backlogOnLoopback', { overAddMany: { atLeast: 0.5 } }, {}),
  'backlog-random': bounded('The same, with random payloads', 'backlogOnLoopback', {}, { random: true }),
  'slow-backlog': bounded('100,000 jobs at 100 ms and 20 Mbit/s', 'backlogOnSlowLink', { share: { atLeast: 0.8 } }),
  'slow-file': bounded(
    'A 50 MB file at 100 ms and 20 Mbit/s',
    'fileOnSlowLink',
    { share: { atLeast: 0.8 } },
    { bytes: 50e6 },
  ),
  puts: {
    title: '64 callers of put',
    workload: 'puts',
    who: [sqlite, postgres, served, 'Redis, appendfsync always'],
    targets: ours.map((who) => ({ who, figure: 'overAdds', atLeast: 0.8 })),
  },
};
