// npm run bench [-- [--rounds N] SUITE...]
import { execFile } from 'node:child_process';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { findProgram } from '../test/support/programs.js';
import { format, median, printTable } from './figures.js';
import { servers } from './servers.js';
import { contenders, suites } from './suites.js';

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '3' } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !(name in suites));
if (unknown) throw new Error(`There is no suite '${unknown}'. The suites are: ${Object.keys(suites).join(' ')}`);

async function measure({ workload, shape, under = [] }, { server: kind, ...contender }) {
  const server = await servers[kind]();
  try {
    const spec = { ...contender, ...server, run: 'bench', workload, shape };
    const script = fileURLToPath(new URL('measure.js', import.meta.url));
    const [command, ...args] = [...under, process.execPath, script, JSON.stringify(spec)];
    return JSON.parse((await promisify(execFile)(command, args)).stdout);
  } finally {
    await server.remove();
  }
}

/** Contenders take turns, so that a slow spell of the machine falls on them all. */
async function runSuite(suite) {
  const present = suite.who.filter(
    (name) => servers[contenders[name].server] && (!suite.under || findProgram(suite.under[0])),
  );
  const runs = new Map(present.map((name) => [name, []]));
  for (let round = 0; round < Number(values.rounds); round++) {
    for (const name of present) runs.get(name).push(await measure(suite, contenders[name]));
  }
  const medianOf = (all) =>
    Object.fromEntries(Object.keys(all[0]).map((key) => [key, median(all.map((one) => one[key]))]));
  return new Map([...runs].map(([name, all]) => [name, medianOf(all)]));
}

function judge({ who, rivals = [], figure = 'rate', atLeast, atMost }, results) {
  const goal = atLeast ? `at least ${atLeast}` : `at most ${format(atMost)}`;
  if (![who, ...rivals].every((name) => results.has(name))) return [who, figure, goal, '', 'not run'];
  const figureOf = (name) => results.get(name)[figure];
  const [best] = rivals.toSorted((a, b) => (atLeast ? -1 : 1) * (figureOf(a) - figureOf(b)));
  const value = figureOf(who) / (best ? figureOf(best) : 1);
  const met = atLeast ? value >= atLeast : value <= atMost;
  return [who, best ? `${figure} over ${best}` : figure, goal, format(value), met ? 'met' : 'MISSED'];
}

console.log(`Node.js ${process.version}, ${cpus().length} x ${cpus()[0].model}. Medians of ${values.rounds} rounds.`);
const missing = Object.keys(servers).filter((name) => !servers[name]);
if (missing.length > 0) console.log(`Not installed, so left out: ${missing.join('; ')}. See docs/performance.md.`);

const verdicts = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(suites)) {
  const suite = suites[name];
  const results = await runSuite(suite);
  const figures = Object.keys([...results.values()][0] ?? {});
  console.log();
  printTable(
    [suite.title, ...figures],
    [...results].map(([who, all]) => [who, ...figures.map((key) => (key in all ? format(all[key]) : ''))]),
  );
  for (const target of suite.targets ?? []) verdicts.push([suite.title, ...judge(target, results)]);
}
console.log();
printTable(['Workload', 'Contender', 'Figure', 'Target', 'Measured', 'Verdict'], verdicts);
