import type { Finding } from '../support/findings.js';
import type { BulkSession, Table } from './bulk.js';
import type { Target } from './connect.js';
import { postgresExaminer } from './postgres/examiner.js';
import { sqliteExaminer } from './sqlite/examiner.js';

/** What only the database can say about its own health. */
export interface Examiner {
  /** The names of its usable indexes. */
  indexes(): Promise<string[]>;
  /** Reads all of it, and describes what is wrong. Unless `thorough`, indexes are not matched with their tables. */
  findDamage(tables: Table[], thorough: boolean): Promise<string[]>;
  judgeSettings(): Promise<Finding[]>;
}

export function examinerOf(target: Target, session: BulkSession): Examiner {
  return target.kind === 'postgres' ? postgresExaminer(target, session) : sqliteExaminer(target, session);
}
