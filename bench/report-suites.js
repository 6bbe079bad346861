const [sqlite, postgres, served] = ['SQLite', 'PostgreSQL', 'through gRPC'].map((way) => `Waybill reports, ${way}`);
const [loop, crowd] = ['@hpke/core, a bare loop', '@hpke/core, 64 at once'];

export const reportContenders = {
  [sqlite]: { module: 'waybill-reports', server: 'folder' },
  [postgres]: { module: 'waybill-reports', server: 'postgres' },
  [served]: { module: 'waybill-reports', server: 'waybill' },
  [loop]: { module: 'hpke', server: 'folder' },
  [crowd]: { module: 'hpke', server: 'folder', callers: 64 },
};

const opening = (title, workload) => ({
  title,
  workload,
  who: [sqlite, postgres, served, loop, crowd],
  targets: [sqlite, postgres, served].map((who) => ({ who, rivals: [loop], atLeast: 2 })),
});

export const reportSuites = {
  intake: opening('Intake of one-report envelopes', 'intake'),
  'intake-pickup': {
    title: 'Job pickup during intake',
    workload: 'pickupDuringIntake',
    who: [sqlite, postgres],
    targets: [{ who: sqlite, figure: 'p99Ms', atMost: 20 }],
  },
  analyzer: opening('Reports opened and counted', 'analyze'),
  release: {
    title: 'A release of 1,000,000 reports',
    workload: 'release',
    shape: { reports: 1_000_000 },
    who: [sqlite, postgres],
    targets: [sqlite, postgres].flatMap((who) => [
      { who, figure: 'overTarget', atLeast: 1 },
      { who, figure: 'megabytes', atMost: 300 },
    ]),
  },
  'release-10x': {
    title: 'A release of 10,000,000 reports',
    workload: 'release',
    shape: { reports: 1_000_000, times: 10 },
    who: [sqlite],
    targets: [
      { who: sqlite, figure: 'share', atLeast: 0.8 },
      { who: sqlite, figure: 'megabytes', atMost: 300 },
    ],
  },
};
