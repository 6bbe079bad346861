export const contenders = {
  'Waybill, SQLite': { module: 'waybill', server: 'folder' },
  'Waybill, PostgreSQL': { module: 'waybill', server: 'postgres' },
  'BullMQ, no persistence': { module: 'bullmq', server: 'valkey' },
  'BullMQ, appendfsync always': { module: 'bullmq', server: 'valkey, synced' },
  'NATS JetStream, no sync': { module: 'nats', server: 'nats' },
  'graphile-worker': { module: 'graphile-worker', server: 'postgres' },
  'pg-boss': { module: 'pg-boss', server: 'postgres' },
  'plainjob, no sync': { module: 'plainjob', server: 'folder' },
};

const everyone = Object.keys(contenders);
const [sqlite, postgres, , synced, , graphile] = everyone;
const ours = [sqlite, postgres];
const peers = everyone.filter((name) => !name.startsWith('Waybill'));

/** Our figure over the best of `rivals`. For a time, the best is the lowest. */
const ratio = (who, rivals, bound) => ({ who, rivals, ...bound });
const slowSyncs = (ms) => [
  'strace',
  '-f',
  '--seccomp-bpf',
  '-o',
  '/dev/null',
  '-e',
  'trace=fsync,fdatasync',
  '-e',
  `inject=fsync,fdatasync:delay_exit=${ms * 1000}`,
];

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

/** A target is about the figure `rate` unless it names another. */
export const suites = {
  callers: {
    title: '64 callers of add',
    workload: 'throughput',
    shape: { jobs: 100_000, callers: 64 },
    who: everyone,
    targets: [ratio(sqlite, peers, { atLeast: 3 }), ratio(postgres, [synced], { atLeast: 2 })],
  },
  batches: {
    title: 'Batches of 1,000',
    workload: 'throughput',
    shape: { jobs: 100_000, batch: 1000 },
    who: everyone,
    targets: [ratio(sqlite, peers, { atLeast: 3 }), ratio(postgres, [graphile], { atLeast: 1.5 })],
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
  cli: { title: 'Command line', workload: 'commandLine', who: ours },
};
