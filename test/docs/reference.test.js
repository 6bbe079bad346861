import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { statuses } from '../../dist/server/statuses.js';
import { allCommands } from '../support/commands.js';
import { root } from '../support/processes.js';
import { codeIn, pages, proseOf, rowsOf, textOf } from './manual.js';

test('errors.md has every error code once, with its statuses', () => {
  const documented = rowsOf('docs/errors.md').map(({ cells: [code, http, grpc] }) => `${codeIn(code)} ${http} ${grpc}`);
  // The compiler holds these keys to the type ErrorCode.
  const actual = Object.entries(statuses).map(([code, [grpc, http]]) => `${code} ${http} ${status[grpc]}`);
  expect(documented.sort()).toEqual(actual.sort());
});

test("cli.md's table names every command", () => {
  const rows = rowsOf('docs/cli.md').filter(({ heading }) => heading === 'Command line');
  const wordsOfRows = rows.map(({ cells }) =>
    codeIn(cells.join(' '))
      .join(' ')
      .split(/[^\w-]+/),
  );
  const missing = [...allCommands()].filter(
    ({ words }) => !wordsOfRows.some((row) => words.every((word) => row.includes(word))),
  );
  expect(missing).toEqual([]);
});

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(pages)('every link in %s leads to a file and a heading', (page) => {
  for (const [link, path, anchor] of proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
    const target = path ? join(dirname(page), path) : page;
    expect(existsSync(join(root, target)), link).toBe(true);
    if (anchor) expect(anchorsOf(target), link).toContain(anchor);
  }
});

test('the README lists every page', () => {
  expect(pages.slice(1).filter((page) => !textOf('README.md').includes(`](${page}) |`))).toEqual([]);
});
