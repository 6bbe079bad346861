import { examinerOf } from '../../db/examiner.js';
import type { Volume } from '../../db/storage.js';
import { type Finding, orElse, problem } from '../../support/findings.js';

const restoreRemedy =
  'Stop the node, keep its files, and restore a backup. If only indexes are affected, `waybill copy` builds them anew.';

export async function checkIntegrity(volumes: Volume[], quick: boolean): Promise<Finding[]> {
  const missing: string[] = [];
  const damage: string[] = [];
  for (const { target, session, tables } of volumes) {
    const examiner = examinerOf(target, session);
    const present = await examiner.indexes();
    missing.push(...tables.flatMap(({ indexes }) => indexes).filter((index) => !present.includes(index)));
    if (!quick) damage.push(...(await examiner.findDamage(tables, true)));
  }
  return orElse(
    [
      damage.length > 0 && problem(`The database is damaged: ${damage.join('; ')}.`, restoreRemedy),
      missing.length > 0 &&
        problem(
          `These indexes are missing or invalid: ${missing.join(', ')}.`,
          '`waybill copy` to a new place builds them.',
        ),
    ],
    quick ? 'No index is missing. Rows were not read.' : 'Every row can be read, and no index is missing.',
  );
}
