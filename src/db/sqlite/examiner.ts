import { stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type RawBuilder, sql } from 'kysely';
import { orElse, skipped, warning } from '../../support/findings.js';
import { formatBytes } from '../../support/limits.js';
import type { BulkSession } from '../bulk.js';
import type { SqliteTarget } from '../connect.js';
import type { Examiner } from '../examiner.js';
import { rawStatement } from '../statement.js';
import { judgeFileSystem } from './file-systems.js';

/** A log is cut back to 32 MiB whenever no reader needs it. */
const overgrownLogBytes = 1024 ** 3;

export function sqliteExaminer({ file = '' }: SqliteTarget, session: BulkSession): Examiner {
  const folder = dirname(file);
  const column = async (query: RawBuilder<Record<string, string>>) => {
    const statement = rawStatement(() => query);
    return (await session.read((tx) => tx.all(statement, {}))).flatMap(Object.values);
  };

  return {
    indexes: () => column(sql`select name from sqlite_schema where type = 'index'`),

    async findDamage(_, thorough) {
      const lines = await column(thorough ? sql`pragma integrity_check(5)` : sql`pragma quick_check(5)`);
      return lines.flatMap((line) => line.split('\n')).filter((line) => line !== 'ok' && !line.startsWith('***'));
    },

    async judgeSettings() {
      if (process.platform !== 'linux') return [skipped('Only on Linux is the kind of file system known.')];
      const [{ type }, { mode }, { mode: fileMode }] = await Promise.all([statfs(folder), stat(folder), stat(file)]);
      const log = await stat(`${file}-wal`);
      return orElse(
        [
          judgeFileSystem(folder, type),
          (mode & 0o001) !== 0 &&
            (fileMode & 0o004) !== 0 &&
            warning(`Every user of this machine can read ${file}.`, `Run \`chmod 700\` on ${folder}.`),
          log.size > overgrownLogBytes &&
            warning(
              `SQLite's log has grown to ${formatBytes(log.size)}, as it does while a reader keeps one snapshot open.`,
              `End any other program that is reading ${file}.`,
            ),
        ],
        'The folder is on a local disk, and closed to other users.',
      );
    },
  };
}
