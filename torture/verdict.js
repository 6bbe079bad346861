import { completion } from './checks/completion.js';
import { errors } from './checks/errors.js';
import { fencing } from './checks/fencing.js';
import { files } from './checks/files.js';
import { keyOrder } from './checks/key-order.js';
import { disk, memory } from './checks/levelling.js';
import { nothingLost } from './checks/nothing-lost.js';
import { oneOutcome } from './checks/one-outcome.js';
import { reports } from './checks/reports.js';
import { state } from './checks/state.js';
import { readHistory } from './history.js';

/** Each takes a way to fail, and gives handlers by type of event, and an `end` that says what it has covered. */
const checks = {
  'nothing lost': nothingLost,
  'one outcome': oneOutcome,
  'key order': keyOrder,
  fencing,
  state,
  files,
  reports,
  errors,
  completion,
  memory,
  disk,
};

const mostExamples = 5;

/** For each check: its `name`, the number of `violations`, some `examples` of them, and what it `covered`. */
export async function judgeHistory(path) {
  const verdicts = Object.keys(checks).map((name) => ({ name, violations: 0, examples: [] }));
  const checkers = verdicts.map((verdict) =>
    checks[verdict.name]((text, event) => {
      if (verdict.violations++ < mostExamples) verdict.examples.push(event ? `line ${event.line}: ${text}` : text);
    }),
  );
  await readHistory(path, (event) => {
    const failed = event.type.endsWith(' failed');
    for (const { on } of checkers) {
      on[event.type]?.(event);
      if (failed) on.failed?.(event);
    }
  });
  for (const [index, verdict] of verdicts.entries()) verdict.covered = checkers[index].end();
  return verdicts;
}
