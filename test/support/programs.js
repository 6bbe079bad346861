import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The path of a program that is on PATH or in one of `folders`, else undefined. */
export function findProgram(name, folders = []) {
  return [...process.env.PATH.split(delimiter), ...folders].map((folder) => join(folder, name)).find(existsSync);
}
