import { sizeOf } from '../../blobs/format/recipe.js';
import type { Files } from '../../blobs/messages.js';
import { phases } from '../tables.js';

/** Jobs and outcomes wait for their files in lanes by size, so that none waits for one that is far larger. */
const laneBytes = [2 ** 20, 2 ** 26, Infinity];

export const loadingLanes = laneBytes.map((_, index) => phases.loading + index);

export function laneOf(files: Files | undefined): number {
  if (!files) return phases.loading;
  const bytes = sizeOf(files.items);
  return phases.loading + laneBytes.findIndex((most) => bytes <= most);
}

/** How many of a lane's jobs are read at once, and how many bytes of files make one load. */
export const loadLimits = { jobs: 128, bytes: 16 * 2 ** 20 };
