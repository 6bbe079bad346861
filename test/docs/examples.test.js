import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readConfig } from '../../dist/cli/config.js';
import { root } from '../support/processes.js';
import { has, temporaryFolder } from '../support/targets.js';
import { givens } from './givens.js';
import { blocksOf, pages, textOf } from './manual.js';
import { Project } from './project.js';

// The blocks of a page run in their order, in one folder. There are three exceptions:
// - a block that opens as "```sh skip: it needs Docker", with its reason, is not run;
// - a block of `text`, or with no language, is output or a drawing;
// - a block of this repository's npm scripts, such as `npm test`, is checked only against package.json.

const isText = ({ language }) => ['', 'text'].includes(language);
const isSkipped = ({ note }) => /^skip: \S/.test(note);
const npmScript = /^(?:\w+=\S+ )*npm (?:run )?(\S+)/;
const isNpmScripts = ({ code }) => code.match(/.+/g).every((line) => npmScript.test(line));

const shown = pages.flatMap(blocksOf).filter((block) => !isText(block) && !isSkipped(block));
const examples = shown.filter((block) => !isNpmScripts(block));

const compiler = new Project(mkdtempSync(join(tmpdir(), 'waybill-examples-')));
const nameOf = ({ page, line }) => `${page.replace('/', '-')}-${line}`;
let compiled;

// One run of the compiler takes all the TypeScript examples.
beforeAll(() => {
  const typed = examples.filter(({ language }) => language === 'ts');
  const files = typed.map((block) => compiler.write(`${nameOf(block)}.mts`, block.code));
  const flags = '--strict --module nodenext --target esnext --types node --lib esnext'.split(' ');
  const tsc = join(root, 'node_modules/.bin/tsc');
  compiled = spawnSync(tsc, [...flags, ...files], { cwd: compiler.folder, encoding: 'utf8' });
});
afterAll(() => rmSync(compiler.folder, { recursive: true }));

const succeeded = { code: 0, stderr: '' };

async function runProgram(project, code) {
  expect(await project.start(process.execPath, project.write('example.mjs', code)).exited).toMatchObject(succeeded);
}

const runners = {
  js: (project, { code }, { beforeJs = '' }) => runProgram(project, beforeJs + project.localize(code)),

  ts: (project, block) =>
    runProgram(project, project.localize(readFileSync(join(compiler.folder, `${nameOf(block)}.mjs`), 'utf8'))),

  async sh(project, { code }) {
    if (/^npx waybill serve\b.*\n$/.test(code)) return project.serve(project.localize(code.replace(/#.*/, '')));
    const strictly = 'set -euo pipefail; curl() { command curl --fail-with-body --no-progress-meter "$@"; }\n';
    const run = await project.start('bash', '-c', strictly + project.localize(code)).exited;
    expect(run.code, run.stdout + run.stderr).toBe(0);
  },

  /** It is loaded and checked, but nothing that it names is opened or dialled. */
  yaml: (project, { code }) => readConfig({ config: project.write('waybill.yaml', code) }),
};

for (const page of new Set(examples.map(({ page }) => page))) {
  const given = givens[page] ?? {};
  test.skipIf(given.needs && !has[given.needs])(`the examples of ${page} run`, async () => {
    const project = new Project(temporaryFolder());
    await given.make?.(project);
    for (const block of examples.filter((each) => each.page === page)) {
      try {
        expect(runners, 'Only these languages can be run').toHaveProperty(block.language);
        await runners[block.language](project, block, given);
      } catch (error) {
        throw Object.assign(error, { message: `${page}:${block.line}: ${error.message}` });
      }
    }
  });
}

test('every TypeScript example compiles with strict types', () => {
  expect(compiled).toMatchObject({ status: 0, stdout: '' });
});

test("the README's first program is plain JavaScript too, and prints what it says", async () => {
  const project = new Project(temporaryFolder());
  const { code } = examples.find(({ language }) => language === 'ts');
  const run = await project.start(process.execPath, project.write('hello.mjs', code)).exited;
  expect(run).toMatchObject({ ...succeeded, stdout: 'Hello, world\n' });
  expect(textOf('README.md')).toContain(`// ${run.stdout}`);
});

test('every npm script that the manual shows exists', () => {
  const { scripts } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const lines = shown.filter(isNpmScripts).flatMap(({ code }) => code.match(/.+/g));
  for (const line of lines) expect(scripts).toHaveProperty(npmScript.exec(line)[1]);
});
