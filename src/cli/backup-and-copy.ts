import { backup as backUp } from '../operations/backup.js';
import { copy as copyNode } from '../operations/copy.js';
import type { Moved } from '../operations/pack-mover.js';
import { placeOf } from '../operations/place.js';
import type { ProgressOptions } from '../operations/progress.js';
import { WaybillError } from '../support/errors.js';
import { formatBytes } from '../support/limits.js';
import { exitCodes } from './exit-codes.js';
import { eraseBar } from './progress-bar.js';
import { showStages } from './stage-progress.js';
import { interruptible } from './stop-signals.js';
import { type SharedFlags, urlOf } from './target.js';
import { countOf, print, printable, toJson, warn } from './terminal.js';

interface CopyFlags extends SharedFlags {
  fromSchema?: string;
  fromBlobs?: string;
}

export async function backup(folder: string, flags: SharedFlags & { reports?: boolean }): Promise<void> {
  const { schema, blobs, reports } = flags;
  const [source, target] = [placeOf(urlOf(flags), { schema, blobs }), placeOf(folder)];
  // It is often run by cron, which mails whatever is written to stderr.
  const moved = await withProgress(false, (progress) => backUp(source, target, { ...progress, reports }));
  return report(moved, flags, `Backed up ${describe(moved)} to ${printable(folder)}.`);
}

export async function copy(from: string, to: string, flags: CopyFlags): Promise<void> {
  // The shared flags are the target's, except on the way from PostgreSQL to a folder.
  const shared = { schema: flags.schema, blobs: flags.blobs };
  const none = { schema: undefined, blobs: undefined };
  const [ofSource, ofTarget] = !placeOf(from).file && placeOf(to).file ? [shared, none] : [none, shared];
  const source = placeOf(from, {
    schema: flags.fromSchema ?? ofSource.schema,
    blobs: flags.fromBlobs ?? ofSource.blobs,
  });
  const moved = await withProgress(!flags.json, (progress) => copyNode(source, placeOf(to, ofTarget), progress));
  return report(moved, flags, `Copied ${describe(moved)}, and found them the same. Use only the copy from now on.`);
}

/** Shows progress, and lets Ctrl-C undo the work. */
function withProgress(logs: boolean, run: (progress: ProgressOptions) => Promise<Moved>): Promise<Moved> {
  const reason = new WaybillError('ABORTED', 'Interrupted. Nothing was kept.');
  return interruptible(reason, (signal) => run({ onProgress: showStages(logs), signal })).finally(eraseBar);
}

function describe({ rows, blobBytes }: Moved): string {
  return `${countOf(rows, 'row')} and ${blobBytes > 0 ? `${formatBytes(blobBytes)} of` : 'no'} files`;
}

async function report(moved: Moved, { json }: SharedFlags, text: string): Promise<void> {
  const whole = moved.damagedChunks === 0;
  if (json || whole) await print(json ? toJson(moved) : text);
  if (whole) return;
  warn(
    `The copy is not whole. It has every row, but lacks ${countOf(moved.damagedChunks, 'chunk')} that the source's ` +
      'files have lost or had damaged. Keep the source, and run `waybill doctor` on it.',
  );
  process.exitCode = exitCodes.failed;
}
