import { measurePacks } from '../../blobs/stored-packs.js';
import { examinerOf } from '../../db/examiner.js';
import { Storage } from '../../db/storage.js';
import { hasCode, messageOf } from '../../support/errors.js';
import { type Finding, ok, problem, skipped } from '../../support/findings.js';
import type { Waybill } from '../../waybill.js';
import { readLayout } from '../layout.js';
import type { Place } from '../place.js';
import { checkBlobs } from './blobs.js';
import { checkClock } from './clock.js';
import { checkDisks } from './disk.js';
import { checkIntegrity } from './integrity.js';
import { checkLinks } from './links.js';

type Check = 'disk' | 'settings' | 'clock' | 'integrity' | 'links' | 'blobs';

export interface Examined {
  /** Absent behind a server. */
  place: Place | undefined;
  open(): Promise<Waybill>;
}

/** Hears of each finding as it is made, since the last checks can take long. */
export type OnFinding = (finding: Finding & { check: Check }) => void;

/** Runs every check. With `quick` it reads neither rows nor blobs. */
export async function examine({ place, open }: Examined, quick: boolean, onFinding: OnFinding): Promise<void> {
  const tell = (check: Check, findings: Finding[]) => {
    for (const finding of findings) onFinding({ check, ...finding });
    return findings.every(({ level }) => level !== 'problem');
  };
  const run = async (check: Check, find: () => Promise<Finding[]>) => tell(check, await find().catch(asProblem));
  const skip = (checks: Check[], why: string) => {
    for (const check of checks) tell(check, [skipped(why)]);
  };

  let hasPacks = true;
  async function examineDatabase({ target }: Place): Promise<Finding[]> {
    await using storage = await Storage.open(target, 'snapshot', await readLayout(), true);
    await storage.demandSameVersion();
    await run('settings', () => examinerOf(target, storage.main).judgeSettings());
    await run('clock', () => checkClock(storage.main));
    hasPacks = (await measurePacks(storage.main)).packs > 0;
    return await checkIntegrity(storage.volumes, quick);
  }

  if (place) {
    const integrity = await examineDatabase(place).catch((error) => {
      if (hasCode(error, 'NOT_FOUND', 'INVALID_ARGUMENT')) throw error;
      return asProblem(error);
    });
    await run('disk', () => checkDisks(place));
    // An open Waybill does upkeep, which must not write to a damaged database.
    if (!tell('integrity', integrity)) return skip(['links', 'blobs'], 'The database comes first.');
  }

  await using waybill = await open();
  if (!place) skip(['settings', 'clock', 'disk', 'integrity'], "Run this on the server's own folder or database.");
  await run('links', () => checkLinks(waybill.links));
  if (!hasPacks) tell('blobs', [ok('There are none.')]);
  else if (place && !place.blobs) skip(['blobs'], 'Give --blobs to have them checked.');
  else await run('blobs', () => checkBlobs(waybill.blobs, place?.blobs, quick));
}

/** An error's message has its own remedy, unless the data is at fault. */
function asProblem(error: unknown): Finding[] {
  const mayBeDamage = hasCode(error, 'STORAGE_FAILED', 'INCOMPATIBLE_DATABASE');
  return [
    problem(messageOf(error), mayBeDamage ? 'If the data is damaged, restore a backup.' : 'Then run this again.'),
  ];
}
