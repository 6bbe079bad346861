import { randomInt } from 'node:crypto';
import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';

export interface Threshold {
  threshold: number;
  noise: number;
}

const lucks = 2 ** 24;

export const drawLuck = () => randomInt(lucks);

/** True of a pile that has its crowd: the threshold, plus a whole number from 0 to `noise` that its luck picks. */
export function isCrowd($: Params<Threshold>) {
  return sql<boolean>`(count - ${$.threshold} + 1) * ${sql.lit(lucks)} > luck * ${$.noise} + luck`;
}
