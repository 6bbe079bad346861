// Times the tasks through one interface, in a process of its own, and prints a line of JSON for each.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inParallel } from '../callers.js';
import { connect } from '../contenders/waybill.js';
import { startSink } from '../servers.js';
import { timed } from '../workloads.js';
import { commandDoor } from './commands.js';
import { httpDoor } from './http.js';
import { createInputs } from './inputs.js';
import { libraryDoor } from './library.js';
import { tasks } from './tasks.js';

const spec = JSON.parse(process.argv[2]);
const { waybill, close } = await connect({ url: spec.grpcUrl, run: 'bench', ...spec });
const library = libraryDoor(waybill);
const door = { library: () => library, http: httpDoor, commands: commandDoor }[spec.door](spec);

const scratch = mkdtempSync(join(tmpdir(), 'waybill-bench-'));
const shared = { waybill, library, scratch, sinkUrl: await startSink() };
const inputs = createInputs(spec.seed);
let runs = 0;

async function measure(task, n) {
  const { method, calls, width, check } = await task({ ...shared, inputs, n, name: `t${runs++}` });
  if (!door[method] || (door.oneCall && calls.length > 10)) return undefined;
  const made = door.oneCall ? calls.slice(0, 1) : calls;
  const [seconds, results] = await timed(() => inParallel(made, (args) => door[method](...args), width));
  check?.(results);
  return seconds * 1000;
}

for (const [title, usual] of Object.entries(spec.sizes)) {
  const times = [];
  // The first is a warm-up.
  for (const n of [door.oneCall ? 10 : usual, 10, usual, 10 * usual]) {
    times.push(times.includes(undefined) ? undefined : await measure(tasks[title], n));
  }
  console.log(JSON.stringify(times.slice(1)));
}
await close();
rmSync(scratch, { recursive: true });
process.exit();
