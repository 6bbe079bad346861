// Makes one measurement, in a process of its own, and prints it as JSON.

const spec = JSON.parse(process.argv[2]);
const { connect } = await import(`./contenders/${spec.module}.js`);
const workload = await findWorkload(spec.workload);
const client = await connect(spec);
const figures = await workload(client, spec.shape, spec);
await client.close();
process.stdout.write(JSON.stringify(figures), () => process.exit());

/** Stops at the module that has it. The later ones load servers and a browser's driver, whose memory would count as ours. */
async function findWorkload(name) {
  for (const kind of ['', 'placement-', 'feature-', 'blob-', 'state-', 'report-', 'link-', 'dashboard-']) {
    const { [name]: found } = await import(`./${kind}workloads.js`);
    if (found) return found;
  }
}
