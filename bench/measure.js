// Makes one measurement, in a process of its own, and prints it as JSON.

const spec = JSON.parse(process.argv[2]);
const { connect } = await import(`./contenders/${spec.module}.js`);
const modules = await Promise.all(
  [
    'workloads',
    'placement-workloads',
    'feature-workloads',
    'blob-workloads',
    'state-workloads',
    'report-workloads',
    'link-workloads',
    'dashboard-workloads',
  ].map((name) => import(`./${name}.js`)),
);
const workload = modules.map((module) => module[spec.workload]).find(Boolean);
const client = await connect(spec);
const figures = await workload(client, spec.shape, spec);
await client.close();
process.stdout.write(JSON.stringify(figures), () => process.exit());
