// npm run torture -- --help
import { randomInt } from 'node:crypto';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError, Option, program } from 'commander';
import { needs } from '../test/support/needs.js';
import { runCampaign } from './campaign.js';
import { mutate, mutations, root } from './mutations.js';
import { judgeHistory } from './verdict.js';

const needsOf = { folder: ['mount', 'strace'], postgres: ['mount', 'strace', 'postgres', 's3'] };
const catchable = Object.keys(mutations).filter((name) => mutations[name].caughtBy);

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

const flags = program
  .name('npm run torture --')
  .description('Runs a site, a hub and a vendor under faults, and checks the history of their calls.')
  .addOption(new Option('--target <kind>', "the hub's storage (default: each in turn)").choices(Object.keys(needsOf)))
  .option('--faults <count>', 'how many must take effect', count, 40)
  .option('--jobs <count>', 'the fewest to add', count, 20_000)
  .option('--seed <count>', 'decides the faults (default: by chance)', count)
  .addOption(new Option('--break <how...>', 'break the product, and pass only if that is caught').choices(catchable))
  .option('--keep', 'keep the history of a run that passes')
  .option('--check <history>', 'only check a history that was kept')
  .parse()
  .opts();

let stopped = false;
const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, resolve);
}).then(() => {
  stopped = true;
});

/** Prints the verdicts, and gives the names of the checks that failed. */
async function judge(historyPath) {
  const verdicts = await judgeHistory(historyPath);
  for (const { name, violations, examples, covered } of verdicts) {
    const lines = violations > 0 ? [`${violations} violations, such as:`, ...examples] : covered.split('\n');
    console.log(`${violations > 0 ? 'FAILED' : 'ok    '} ${name.padEnd(13)}${lines.join(`\n${' '.repeat(20)}`)}`);
  }
  return verdicts.filter(({ violations }) => violations > 0).map(({ name }) => name);
}

async function run(target) {
  const { faults, jobs, seed = randomInt(1, 1e9) } = flags;
  const command = `--target ${target} --faults ${faults} --jobs ${jobs} --seed ${seed}`;
  console.log(`npm run torture -- ${command}${flags.break ? ` --break ${flags.break.join(' ')}` : ''}`);
  const folder = mkdtempSync(join(tmpdir(), 'waybill-torture-'));
  // PostgreSQL runs as another user.
  chmodSync(folder, 0o755);
  process.env.XDG_STATE_HOME = folder;
  const product = flags.break ? mutate(join(folder, 'product'), ...flags.break) : root;
  const historyPath = join(folder, 'history.jsonl');

  const [tally, startedAt] = [{ added: 0, faults: {} }, Date.now()];
  function printProgress() {
    const kinds = Object.entries(tally.faults).sort();
    const all = kinds.reduce((sum, [, count]) => sum + count, 0);
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    console.log(`${seconds} s: ${tally.added} jobs, ${all} faults (${kinds.map((it) => it.join(' ')).join(', ')})`);
  }
  const printing = setInterval(printProgress, 30_000);
  const settings = { target, faults, jobs, seed, patienceMs: flags.break ? 15_000 : 60_000 };
  await runCampaign(settings, { folder, product, historyPath, tally, interrupted });
  clearInterval(printing);
  printProgress();

  const failed = await judge(historyPath);
  const isCaught = (name) => failed.includes(mutations[name].caughtBy);
  for (const name of flags.break ?? [])
    console.log(`The check '${mutations[name].caughtBy}' ${isCaught(name) ? 'caught' : 'missed'} ${name}.`);
  const passed = flags.break ? flags.break.every(isCaught) : failed.length === 0;
  console.log(`${passed ? 'Passed' : 'Failed'} with seed ${seed}.`);
  if (passed && !flags.keep) rmSync(folder, { recursive: true });
  else console.log(`The history is in ${historyPath}`);
  return passed;
}

if (flags.check) process.exit((await judge(flags.check)).length > 0 ? 1 : 0);

const targets = flags.target ? [flags.target] : Object.keys(needsOf);
for (const need of new Set(targets.flatMap((target) => needsOf[target]))) {
  const [isMet, , remedy] = needs[need];
  if (!isMet()) program.error(`The campaign needs ${remedy}.`);
}
let passed = true;
for (const target of targets) passed = !stopped && (await run(target)) && passed;
// A fault that was cut short may have left a timer.
process.exit(passed ? 0 : 1);
