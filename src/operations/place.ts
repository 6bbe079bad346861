import type { Location } from '../blobs/stores/store.js';
import type { Target } from '../db/connect.js';
import { type OpenOptions, resolveOpen } from '../open-options.js';
import { demand } from '../support/errors.js';

/** Where a node keeps its rows and its packs. */
export interface Place {
  target: Target;
  blobs: Location | undefined;
  /** Its database, if it is a data folder. */
  file: string | undefined;
}

export type PlaceOptions = Pick<OpenOptions, 'schema' | 'blobs' | 's3' | 'create'>;

/** The place that `open` would use, given the same. */
export function placeOf(url: string | undefined, options: PlaceOptions = {}): Place {
  demand(url?.trim() !== '', 'A folder or URL is empty. Check the variable that should hold it');
  demand(
    !/^(grpcs?:|:memory:$)/i.test(url ?? ''),
    "This works on a node's own storage. Give its folder or its PostgreSQL URL, and not a server's",
  );
  const { target, blobs } = resolveOpen(url, { create: false, thread: false, ...options }).engine;
  return { target: target as Target, blobs, file: 'file' in target ? target.file : undefined };
}
