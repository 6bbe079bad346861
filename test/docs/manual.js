import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../support/processes.js';

const docs = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));
export const pages = ['README.md', ...docs.map((name) => `docs/${name}`)];

export const textOf = (page) => readFileSync(join(root, page), 'utf8');

const fence = /^```(\w*) ?(.*)\n([\s\S]*?)^```$/gm;

/** `note` is what follows the language on a block's first line. */
export function blocksOf(page) {
  const text = textOf(page);
  return [...text.matchAll(fence)].map(({ 1: language, 2: note, 3: code, index }) => {
    return { page, line: text.slice(0, index).split('\n').length, language, note, code };
  });
}

export const proseOf = (page) => textOf(page).replace(fence, '');

/** The rows of all of a page's tables, each as its `cells` and the `heading` that it is under. */
export function rowsOf(page) {
  const sections = proseOf(page).split(/^#+ /m);
  return sections.flatMap((section) =>
    [...section.matchAll(/^\|[-|]+\|\n((?:\|.*\n)+)/gm)]
      .flatMap(([, body]) => body.trimEnd().split('\n'))
      .map((row) => ({
        heading: section.split('\n')[0],
        cells: row
          .split(/(?<!\\)\|/)
          .slice(1, -1)
          .map((cell) => cell.trim()),
      })),
  );
}

/** What a cell has in backticks. */
export const codeIn = (cell) => [...cell.matchAll(/`([^`]+)`/g)].map(([, code]) => code);
