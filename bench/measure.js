// Makes one measurement, in a process of its own, and prints it as JSON.

const spec = JSON.parse(process.argv[2]);
const { connect } = await import(`./contenders/${spec.module}.js`);
const { [spec.workload]: workload } = await import('./workloads.js');
const client = await connect(spec);
const figures = await workload(client, spec.shape, spec);
await client.close();
process.stdout.write(JSON.stringify(figures), () => process.exit());
